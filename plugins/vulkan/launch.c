/* Replays prepared commands, in submits that are sized by how long the last one took. */
#include "plugins/vulkan/commands.h"
#include "support/error.h"
#include "support/numbers.h"

#include <string.h>

enum {
    /* The strictest watchdog, Intel's on Linux, allows 640 ms; that of Windows allows 2 s. */
    SUBMIT_NANOSECONDS = 100000000,
    MOST_GROWTH = 32,    /* from the work of a timed submit to that of the next */
    SLICE_WORK = 1 << 12 /* so that slices with nothing to do still count */
};

static void set_sizes(struct commands *commands, const tare_launch *launch) {
    struct parameters *parameters = commands->parameters.data;
    for (uint32_t i = 0; i < min_u64(launch->size_count, KERNEL_MAX_SYMBOLS); i++)
        parameters->block.sizes[i] = (uint32_t)min_i64(launch->sizes[i], UINT32_MAX);
    uint32_t i = 0, workgroups = 0;
    for (struct chunk *chunk = commands->chunks; chunk < commands->chunks + commands->chunk_count;
         chunk++) {
        for (chunk->work = 0; i < chunk->end; i++) {
            const struct slice *slice = &commands->slices[i];
            if (!slice->first)
                workgroups = kernels_count_workgroups(slice->dispatch, launch->sizes);
            uint32_t count = (uint32_t)min_u64(growth(slice->first, workgroups), slice->most);
            if (slice->is_indirect)
                parameters->counts[i] = (VkDispatchIndirectCommand){count, 1, 1};
            chunk->work += SLICE_WORK + count * (double)slice->dispatch->work;
        }
    }
}

/* The time includes queueing and any delay in asking, which can only shorten later submits. */
static void learn_speed(struct commands *commands) {
    double nanoseconds = (double)max_i64(clock_nanoseconds() - commands->pending_since, 1);
    double affordable = commands->pending_work * SUBMIT_NANOSECONDS / nanoseconds;
    double proven = MOST_GROWTH * commands->pending_work;
    if (proven < commands->allowance)
        proven = commands->allowance;
    commands->allowance = affordable < proven ? affordable : proven;
}

/* A gpu is also taken for lost when no wait works. Its commands may then still be running, so
 * discarding them has to try again. */
static void forget_pending(const struct gpu *gpu, struct commands *commands) {
    if (!gpu->is_lost)
        commands->pending = 0;
}

static tare_status await_pending(struct gpu *gpu, struct commands *commands, tare_error *error) {
    tare_status status = queues_wait(gpu, commands->pending, error);
    forget_pending(gpu, commands);
    return status;
}

/* Submits chunks from `*next` on, and at least one. */
static tare_status submit_some(struct gpu *gpu, struct commands *commands, uint32_t *next,
                               tare_fence after, tare_error *error) {
    uint32_t count = 0;
    commands->submit[count++] = commands->buffers[0];
    commands->pending_work = 0;
    do {
        commands->pending_work += commands->chunks[*next].work;
        commands->submit[count++] = commands->buffers[++*next];
    } while (*next < commands->chunk_count &&
             commands->pending_work + commands->chunks[*next].work <= commands->allowance);
    commands->submit[count++] = commands->buffers[1 + commands->chunk_count];
    commands->pending_since = clock_nanoseconds();
    tare_fence done = 0;
    tare_status status =
        queues_submit(gpu, QUEUE_COMPUTE, commands->submit, count, after, &done, error);
    commands->pending = done;
    return status;
}

static bool take_clamped(struct commands *commands) {
    struct parameters *parameters = commands->parameters.data;
    bool was_clamped = parameters->block.clamped;
    /* A launch that was cut short may have left counters too. */
    memset(&parameters->block, 0, offsetof(struct kernel_block, sizes));
    return was_clamped;
}

tare_status commands_launch(const tare_device *device, void *prepared, const tare_launch *launch,
                            tare_fence *done, tare_error *error) {
    struct gpu *gpu = device->state;
    struct commands *commands = prepared;
    tare_status status = await_pending(gpu, commands, error);
    if (!status)
        set_sizes(commands, launch);
    for (uint32_t next = 0; !status && next < commands->chunk_count;) {
        if (__atomic_load_n(launch->cancelled, __ATOMIC_RELAXED))
            status = fail(error, TARE_ERROR_CANCELLED, "the run was cancelled");
        else
            status = submit_some(gpu, commands, &next, launch->after, error);
        if (!status && next < commands->chunk_count &&
            !(status = await_pending(gpu, commands, error)))
            learn_speed(commands);
    }
    if (status)
        take_clamped(commands);
    *done = commands->chunk_count ? commands->pending : launch->after;
    return status;
}

tare_status commands_wait(const tare_device *device, tare_fence fence, tare_error *error) {
    struct gpu *gpu = device->state;
    tare_status status = queues_wait(gpu, fence, error);
    bool was_clamped = false;
    pthread_mutex_lock(&gpu->list_lock);
    for (struct commands *commands = gpu->prepared; fence && commands; commands = commands->next) {
        if (commands->pending != fence)
            continue;
        learn_speed(commands);
        was_clamped = take_clamped(commands);
        forget_pending(gpu, commands);
    }
    pthread_mutex_unlock(&gpu->list_lock);
    if (!status && was_clamped)
        return fail(error, TARE_ERROR_BOUNDS,
                    "a row or a span of attention lies outside its tensor, and was clamped");
    return status;
}
