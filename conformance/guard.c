#include "conformance/guard.h"

#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tare/tare.h>

/* GUARD_BYTES is a multiple of every alignment that a buffer type may have. */
enum { GUARD_BYTES = 4096, GUARD_BYTE = 0xA5, NAN_BYTE = 0xFF };

struct pipelines {
    struct pipelines *next;
    uint32_t count;
    uint64_t keys[TARE_GROUP_PIPELINES];
    const tare_device *device;
    void *handle;
};

struct guard {
    tare_plugin table;
    const tare_plugin *real;
    const tare_allocator *allocator;
    struct pipelines *pipelines;
    struct guard *next;
};

void (*guard_witness)(const tare_device *device);
static struct guard *guards;

/* ---- Buffers of any type ---- */

/* One group's run. */
struct scene {
    struct guard *guard;
    const tare_device *device;
    const tare_work *work;
    const tare_group *group;
    const int64_t *sizes;
    tare_error *error;
    struct region region;
    uint32_t workspace;   /* the index of its buffer, which is the last */
    tare_buffer *buffers; /* what the group is given */
    struct shadow {
        bool is_wanted, is_made, is_written;
        char *expected, *found;
    } * shadows;
};

static uint32_t reachable_type(const tare_device *device) {
    uint32_t type = 0;
    while (!(device->buffer_types[type]->flags & (TARE_BUFFER_HOST | TARE_BUFFER_MAPPED)))
        type++;
    return type;
}

static uint32_t type_of(const tare_device *device, const tare_buffer *buffer) {
    return buffer->data ? reachable_type(device) : 0;
}

static tare_status create(struct scene *scene, uint32_t type, uint64_t bytes, tare_buffer *buffer) {
    if (!(scene->device->buffer_types[type]->flags & TARE_BUFFER_HOST))
        return scene->guard->real->buffer_create(scene->device, type, bytes, buffer, scene->error);
    *buffer = (tare_buffer){NULL, aligned_alloc(GUARD_BYTES, round_up(bytes, GUARD_BYTES)), bytes};
    return buffer->data ? TARE_OK : fail_memory(scene->error, "copying a buffer");
}

static void destroy(const struct scene *scene, const tare_buffer *buffer) {
    if (buffer->handle)
        scene->guard->real->buffer_destroy(scene->device, buffer);
    else
        free(buffer->data);
}

static tare_status await(const struct scene *scene, tare_fence fence) {
    return fence ? scene->guard->real->wait(scene->device, fence, scene->error) : TARE_OK;
}

static tare_status copy_on_device(const struct scene *scene, const tare_buffer *from,
                                  const tare_buffer *to) {
    tare_copy copy = {.struct_size = sizeof copy,
                      .from = from,
                      .to = to,
                      .bytes = min_u64(from->bytes, to->bytes)};
    tare_fence done = 0;
    tare_status status = scene->guard->real->copy(scene->device, &copy, &done, scene->error);
    return status ? status : await(scene, done);
}

enum direction { LOAD, STORE };

/* Moves all of a buffer's bytes to or from an image in host memory. */
static tare_status move(struct scene *scene, enum direction direction, const tare_buffer *buffer,
                        char *image) {
    tare_buffer near = *buffer;
    tare_status status =
        buffer->data ? TARE_OK : create(scene, reachable_type(scene->device), buffer->bytes, &near);
    if (status)
        return status;
    if (direction == STORE)
        memcpy(near.data, image, buffer->bytes);
    if (!buffer->data)
        status = direction == STORE ? copy_on_device(scene, &near, buffer)
                                    : copy_on_device(scene, buffer, &near);
    if (direction == LOAD)
        memcpy(image, near.data, buffer->bytes);
    if (!buffer->data)
        destroy(scene, &near);
    return status;
}

/* ---- What a group may touch ---- */

static const tare_node *node_at(const struct scene *scene, uint32_t n) {
    return scene->work->nodes[scene->group->first + n];
}

static bool has_storage(const struct scene *scene, const tare_operand *operand) {
    const tare_group *group = scene->group;
    for (uint32_t n = 0; n + 1 < group->node_count; n++)
        if (node_at(scene, n)->result->storage == operand->storage &&
            node_at(scene, n)->op != TARE_OP_WRITE)
            return operand->last_use >= group->first + group->node_count;
    return true;
}

static void count_buffers(struct scene *scene, const tare_operand *operand) {
    uint64_t parts = operand->part_rows ? divide_up(operand->shape[0], operand->part_rows) : 1;
    scene->workspace = max_u64(scene->workspace, operand->buffer + parts);
}

static void want_shadow(struct scene *scene, const tare_operand *operand) {
    if (!(operand->flags & TARE_OPERAND_WEIGHT) && has_storage(scene, operand))
        scene->shadows[operand->buffer].is_wanted = true;
}

static void visit_operands(struct scene *scene,
                           void (*visit)(struct scene *, const tare_operand *)) {
    for (uint32_t n = 0; n < scene->group->node_count; n++) {
        const tare_node *node = node_at(scene, n);
        visit(scene, node->result);
        for (uint32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                visit(scene, node->inputs[i]);
    }
}

/* `is_fresh` is false for bytes that the group may also read. */
typedef void (*span_function)(struct shadow *shadow, uint64_t offset, uint64_t bytes,
                              bool is_fresh);

/* Visits the rows from `offset` on, along `axis` and those after it. */
static void visit_rows(struct scene *scene, const tare_operand *operand, uint32_t axis,
                       uint64_t offset, bool is_fresh, span_function visit) {
    int32_t symbol = operand->symbols[axis];
    int64_t size = symbol == TARE_FIXED ? operand->shape[axis] : scene->sizes[symbol];
    if (axis + 1 < min_u64(operand->rank, TARE_MAX_RANK)) {
        for (int64_t i = 0; i < size; i++)
            visit_rows(scene, operand, axis + 1, offset + i * operand->strides[axis], is_fresh,
                       visit);
        return;
    }
    const tare_type_info *type = tare_type_describe(operand->type);
    visit(&scene->shadows[operand->buffer], offset, size / type->block_values * type->block_bytes,
          is_fresh);
}

/* Which rows of state were written is for the cases to check, by reading them back. */
static void visit_writable(struct scene *scene, span_function visit) {
    const tare_group *group = scene->group;
    visit(&scene->shadows[scene->workspace], GUARD_BYTES, group->workspace_bytes, true);
    for (uint32_t n = 0; n < group->node_count; n++) {
        const tare_operand *result = node_at(scene, n)->result, *old = group->overwrites;
        bool is_in_place = node_at(scene, n)->op == TARE_OP_WRITE ||
                           (old && old->buffer == result->buffer && old->offset == result->offset);
        if (result->layout)
            visit(&scene->shadows[result->buffer], 0, scene->work->buffers[result->buffer].bytes,
                  false);
        else if (has_storage(scene, result))
            visit_rows(scene, result, 0, result->offset, !is_in_place, visit);
    }
}

static void note_written(struct shadow *shadow, uint64_t offset, uint64_t bytes, bool is_fresh) {
    (void)offset, (void)bytes, (void)is_fresh;
    shadow->is_wanted = shadow->is_written = true;
}

static void poison(struct shadow *shadow, uint64_t offset, uint64_t bytes, bool is_fresh) {
    if (is_fresh)
        memset(shadow->expected + offset, NAN_BYTE, bytes);
}

static void excuse(struct shadow *shadow, uint64_t offset, uint64_t bytes, bool is_fresh) {
    (void)is_fresh;
    memcpy(shadow->expected + offset, shadow->found + offset, bytes);
}

/* ---- Running one group ---- */

static tare_status make_shadow(struct scene *scene, uint32_t index) {
    struct shadow *shadow = &scene->shadows[index];
    const tare_buffer *real = index < scene->workspace ? &scene->work->buffers[index] : NULL;
    uint64_t bytes =
        (real ? real->bytes : GUARD_BYTES + scene->group->workspace_bytes) + GUARD_BYTES;
    shadow->expected = region_allocate(&scene->region, bytes, 2);
    if (!shadow->expected)
        return fail_memory(scene->error, "copying a buffer");
    shadow->found = shadow->expected + bytes;
    memset(shadow->expected, GUARD_BYTE, bytes);
    tare_status status = real && real->bytes ? move(scene, LOAD, real, shadow->expected) : TARE_OK;
    if (!status)
        status =
            create(scene, real ? type_of(scene->device, real) : 0, bytes, &scene->buffers[index]);
    shadow->is_made = !status;
    return status;
}

static tare_status set_scene(struct scene *scene) {
    visit_operands(scene, count_buffers);
    uint32_t count = scene->workspace + 1;
    scene->buffers = region_allocate(&scene->region, count, sizeof *scene->buffers);
    scene->shadows = region_allocate(&scene->region, count, sizeof *scene->shadows);
    if (!scene->buffers || !scene->shadows)
        return fail_memory(scene->error, "listing buffers");
    memcpy(scene->buffers, scene->work->buffers, scene->workspace * sizeof *scene->buffers);
    visit_operands(scene, want_shadow);
    visit_writable(scene, note_written);
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && i < count; i++)
        if (scene->shadows[i].is_wanted)
            status = make_shadow(scene, i);
    if (!status)
        visit_writable(scene, poison);
    for (uint32_t i = 0; !status && i < count; i++)
        if (scene->shadows[i].is_made)
            status = move(scene, STORE, &scene->buffers[i], scene->shadows[i].expected);
    return status;
}

static int compare_keys(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static tare_status find_pipelines(struct scene *scene, void **handle) {
    struct guard *guard = scene->guard;
    struct pipelines wanted = {.next = guard->pipelines, .device = scene->device};
    tare_group sorted = *scene->group;
    qsort(sorted.pipelines, sorted.pipeline_count, sizeof *sorted.pipelines, compare_keys);
    for (uint32_t i = 0; i < sorted.pipeline_count; i++)
        if (!i || sorted.pipelines[i] != sorted.pipelines[i - 1])
            wanted.keys[wanted.count++] = sorted.pipelines[i];
    for (const struct pipelines *kept = guard->pipelines; kept; kept = kept->next) {
        if (kept->device == wanted.device && kept->count == wanted.count &&
            memcmp(kept->keys, wanted.keys, sizeof wanted.keys) == 0) {
            *handle = kept->handle;
            return TARE_OK;
        }
    }
    struct pipelines *made = memory_allocate(guard->allocator, 1, sizeof *made);
    if (!made)
        return fail_memory(scene->error, "keeping pipelines");
    *made = wanted;
    tare_pipeline_set set = {.struct_size = sizeof set, .count = made->count, .keys = made->keys};
    tare_status status = guard->real->compile(scene->device, &set, &made->handle, scene->error);
    *handle = made->handle;
    if (status)
        memory_free(made);
    else
        guard->pipelines = made;
    return status;
}

static tare_status perform(struct scene *scene, const tare_launch *request) {
    const tare_plugin *real = scene->guard->real;
    tare_group group = *scene->group;
    group.workspace_buffer = scene->workspace;
    group.workspace_offset = GUARD_BYTES;
    tare_work work = {.struct_size = sizeof work,
                      .group_count = 1,
                      .groups = (const tare_group *[]){&group},
                      .nodes = scene->work->nodes,
                      .buffers = scene->buffers};
    void *commands;
    tare_status status = group.pipeline_count ? find_pipelines(scene, &work.pipelines) : TARE_OK;
    if (status || (status = real->prepare(scene->device, &work, &commands, scene->error)))
        return status;
    tare_fence done = 0;
    status = real->launch(scene->device, commands, request, &done, scene->error);
    if (!status)
        status = await(scene, done);
    real->discard(scene->device, commands);
    return status;
}

static tare_status check_shadow(const struct scene *scene, uint32_t index) {
    const struct shadow *shadow = &scene->shadows[index];
    if (memcmp(shadow->expected, shadow->found, scene->buffers[index].bytes) == 0)
        return TARE_OK;
    int64_t offset = 0;
    while (shadow->expected[offset] == shadow->found[offset])
        offset++;
    if (index == scene->workspace)
        return fail(scene->error, TARE_ERROR_INTERNAL,
                    "the group at node %" PRIu32 " wrote to byte %" PRId64
                    " of a workspace of %" PRIu64 " bytes",
                    scene->group->first, offset - GUARD_BYTES, scene->group->workspace_bytes);
    return fail(scene->error, TARE_ERROR_INTERNAL,
                "the group at node %" PRIu32 " wrote outside its results, to byte %" PRId64
                " of buffer %" PRIu32,
                scene->group->first, offset, index);
}

static tare_status inspect(struct scene *scene) {
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && i <= scene->workspace; i++)
        if (scene->shadows[i].is_made)
            status = move(scene, LOAD, &scene->buffers[i], scene->shadows[i].found);
    if (!status)
        visit_writable(scene, excuse);
    for (uint32_t i = 0; !status && i <= scene->workspace; i++)
        if (scene->shadows[i].is_made)
            status = check_shadow(scene, i);
    for (uint32_t i = 0; !status && i < scene->workspace; i++)
        if (scene->shadows[i].is_written && scene->work->buffers[i].bytes)
            status = move(scene, STORE, &scene->work->buffers[i], scene->shadows[i].found);
    return status;
}

static tare_status run_group(struct scene scene, const tare_launch *request) {
    if (guard_witness)
        guard_witness(scene.device);
    tare_status status = await(&scene, request->after);
    if (!status && !(status = set_scene(&scene)) && !(status = perform(&scene, request)))
        status = inspect(&scene);
    for (uint32_t i = 0; scene.shadows && i <= scene.workspace; i++)
        if (scene.shadows[i].is_made)
            destroy(&scene, &scene.buffers[i]);
    region_free(&scene.region);
    return status;
}

/* ---- The table ---- */

static struct guard *guard_of(const tare_device *device) {
    for (struct guard *guard = guards; guard; guard = guard->next)
        for (uint32_t i = 0; i < guard->real->device_count; i++)
            if (guard->real->devices[i] == device)
                return guard;
    abort();
}

static tare_status prepare(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *error) {
    (void)device, (void)error;
    *commands = (void *)work;
    return TARE_OK;
}

static void discard(const tare_device *device, void *handle) {
    (void)device, (void)handle;
}

static tare_status launch(const tare_device *device, void *commands, const tare_launch *request,
                          tare_fence *done, tare_error *error) {
    struct guard *guard = guard_of(device);
    const tare_work *work = commands;
    tare_status status = TARE_OK;
    *done = 0;
    for (uint32_t i = 0; !status && i < work->group_count; i++)
        status = run_group((struct scene){guard, device, work, work->groups[i], request->sizes,
                                          error, .region = {.allocator = guard->allocator}},
                           request);
    return status;
}

static void price(const tare_device *device, tare_pipeline_set *set) {
    (void)device;
    set->method = "not counted";
}

static tare_status compile(const tare_device *device, tare_pipeline_set *set, void **pipelines,
                           tare_error *error) {
    (void)error;
    price(device, set);
    *pipelines = NULL;
    return TARE_OK;
}

static void close_guard(const tare_plugin *plugin) {
    struct guard *guard = (struct guard *)plugin, **link = &guards;
    while (*link != guard)
        link = &(*link)->next;
    *link = guard->next;
    for (struct pipelines *kept; (kept = guard->pipelines); memory_free(kept)) {
        guard->pipelines = kept->next;
        guard->real->unload(kept->device, kept->handle);
    }
    if (guard->real->close)
        guard->real->close(guard->real);
    memory_free(guard);
}

tare_status guard_open(tare_plugin_entry entry, const tare_host *host, const tare_plugin **plugin,
                       tare_error *error) {
    struct guard *guard = memory_allocate(host->allocator, 1, sizeof *guard);
    if (!guard)
        return fail_memory(error, "opening a plugin");
    const tare_plugin *real = NULL;
    tare_status status = entry(host, &real, error);
    if (status) {
        memory_free(guard);
        return status;
    }
    *guard = (struct guard){*real, real, host->allocator, .next = guards};
    guards = guard;
    guard->table.close = close_guard;
    guard->table.prepare = prepare;
    guard->table.discard = discard;
    guard->table.launch = launch;
    if (real->price) {
        guard->table.price = price;
        guard->table.compile = compile;
        guard->table.unload = discard;
    }
    *plugin = &guard->table;
    return TARE_OK;
}
