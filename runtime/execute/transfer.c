#include "runtime/execute/transfer.h"

#include "support/numbers.h"

#include <string.h>

enum { TASK_BYTES = 512 << 10 };

struct reading {
    struct origin origin;
    char *to;
    uint64_t bytes;
    struct lines lines; /* zero if the bytes lie together */
    tare_error *error;
    _Atomic tare_status status;
};

struct origin weight_origin(const tare_graph *graph, const struct tensor *weight) {
    return (struct origin){.source = weight->constant ? NULL : graph->sources[weight->source],
                           .data = weight->constant,
                           .offset = weight->source_offset};
}

static void read_run(struct reading *reading, uint64_t offset, char *to, uint64_t bytes) {
    if (!reading->origin.source) {
        memcpy(to, reading->origin.data + offset, bytes);
        return;
    }
    tare_error error;
    tare_status status = tare_source_read(reading->origin.source, offset, to, bytes, &error);
    if (status && !atomic_exchange(&reading->status, status) && reading->error)
        *reading->error = error;
}

static void read_part(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    struct reading *reading = context;
    struct lines lines = reading->lines;
    uint64_t line_bytes = lines.stride == lines.bytes ? reading->bytes : lines.bytes;
    uint64_t at = (uint64_t)task * TASK_BYTES, end = min_u64(at + TASK_BYTES, reading->bytes);
    while (at < end) {
        uint64_t bytes = min_u64(end - at, line_bytes - at % line_bytes);
        read_run(reading, reading->origin.offset + at / line_bytes * lines.stride + at % line_bytes,
                 reading->to + at, bytes);
        at += bytes;
    }
}

static tare_status read_reachable(struct mover mover, struct reading reading) {
    reading.error = mover.error;
    workers_run(mover.plan->runtime->workers, read_part, &reading,
                (uint32_t)divide_up(reading.bytes, TASK_BYTES));
    return reading.status;
}

tare_status read_lines(struct mover mover, struct origin origin, struct lines lines, char *to) {
    return read_reachable(mover,
                          (struct reading){origin, to, lines.count * lines.bytes, .lines = lines});
}

/* The staging of the space that a buffer lies in. */
struct ring {
    const struct device *device;
    const tare_buffer *staging;
    uint64_t half_bytes;
    tare_fence fences[2];
};

static struct ring ring_for(struct mover mover, uint32_t buffer) {
    const struct buffer *planned = &mover.plan->buffers[buffer];
    const tare_buffer *staging = &mover.buffers[plan_staging(mover.plan, planned->space)];
    return (struct ring){planned->kind.device, staging, staging->bytes / 2, {0, 0}};
}

static tare_status ring_start(struct ring *ring, uint32_t half, tare_copy copy, tare_error *error) {
    copy.struct_size = sizeof copy;
    return ring->device->plugin->copy(ring->device->own, &copy, &ring->fences[half], error);
}

static tare_status ring_wait(struct ring *ring, uint32_t half, tare_error *error) {
    tare_fence fence = ring->fences[half];
    ring->fences[half] = 0;
    return device_wait(ring->device, fence, error);
}

/* Even after a failure, no copy may outlive the call. */
static tare_status ring_drain(struct ring *ring, tare_status status, tare_error *error) {
    for (uint32_t half = 0; half < 2; half++) {
        tare_status waited = ring_wait(ring, half, status ? NULL : error);
        status = status ? status : waited;
    }
    return status;
}

static tare_status download(struct mover mover, struct reading reading) {
    struct ring ring = ring_for(mover, reading.origin.buffer);
    uint64_t count = divide_up(reading.bytes, ring.half_bytes);
    tare_status status = TARE_OK;
    for (uint64_t turn = 0; !status && turn <= count; turn++) {
        uint64_t first = turn * ring.half_bytes, earlier = first - ring.half_bytes;
        if (turn < count)
            status =
                ring_start(&ring, turn % 2,
                           (tare_copy){.from = &mover.buffers[reading.origin.buffer],
                                       .to = ring.staging,
                                       .from_offset = reading.origin.offset + first,
                                       .to_offset = turn % 2 * ring.half_bytes,
                                       .bytes = min_u64(ring.half_bytes, reading.bytes - first)},
                           mover.error);
        if (status || turn == 0 || (status = ring_wait(&ring, (turn - 1) % 2, mover.error)))
            continue;
        struct origin half = {.data = ring.staging->data,
                              .offset = (turn - 1) % 2 * ring.half_bytes};
        status = read_reachable(
            mover, (struct reading){half, reading.to + earlier,
                                    .bytes = min_u64(ring.half_bytes, reading.bytes - earlier)});
    }
    return ring_drain(&ring, status, mover.error);
}

static tare_status read_any(struct mover mover, struct reading reading) {
    struct origin *origin = &reading.origin;
    if (!origin->source && !origin->data)
        origin->data = mover.buffers[origin->buffer].data;
    return origin->source || origin->data ? read_reachable(mover, reading)
                                          : download(mover, reading);
}

static tare_status upload(struct mover mover, struct origin origin, uint32_t buffer,
                          uint64_t offset, uint64_t bytes) {
    struct ring ring = ring_for(mover, buffer);
    tare_status status = TARE_OK;
    for (uint32_t half = 0; !status && bytes; half ^= 1) {
        tare_copy copy = {.from = ring.staging,
                          .to = &mover.buffers[buffer],
                          .from_offset = half * ring.half_bytes,
                          .to_offset = offset,
                          .bytes = min_u64(ring.half_bytes, bytes)};
        struct reading reading = {origin, (char *)ring.staging->data + copy.from_offset,
                                  .bytes = copy.bytes};
        if (!(status = ring_wait(&ring, half, mover.error)) && !(status = read_any(mover, reading)))
            status = ring_start(&ring, half, copy, mover.error);
        origin.offset += copy.bytes;
        offset += copy.bytes;
        bytes -= copy.bytes;
    }
    return ring_drain(&ring, status, mover.error);
}

tare_status move_bytes(struct mover mover, struct origin origin, struct target target,
                       uint64_t first, uint64_t bytes) {
    uint64_t part_bytes = target.part_bytes ? target.part_bytes : UINT64_MAX;
    tare_status status = TARE_OK;
    for (uint64_t end = first + bytes; !status && first < end; first += bytes) {
        uint32_t buffer = target.buffer + (uint32_t)(first / part_bytes);
        uint64_t offset = target.offset + first % part_bytes;
        bytes = min_u64(end - first, part_bytes - first % part_bytes);
        char *data = mover.buffers[buffer].data;
        status = data ? read_any(mover, (struct reading){origin, data + offset, .bytes = bytes})
                      : upload(mover, origin, buffer, offset, bytes);
        origin.offset += bytes;
    }
    return status;
}

tare_status move_to_host(struct mover mover, struct origin origin, void *data, uint64_t bytes) {
    return read_any(mover, (struct reading){origin, data, .bytes = bytes});
}

tare_status move_operand(struct mover mover, const tare_node *node, const int64_t *sizes) {
    const tare_operand *from = node->inputs[0], *to = node->result;
    return move_bytes(mover, (struct origin){.buffer = from->buffer, .offset = from->offset},
                      (struct target){to->buffer, to->offset, to->part_rows * to->strides[0]}, 0,
                      operand_span(to, sizes));
}
