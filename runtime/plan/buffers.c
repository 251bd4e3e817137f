/* A plan's list of buffers. */
#include "runtime/plan/passes.h"
#include "support/numbers.h"

struct buffer *add_buffer(struct planner *planner, enum purpose purpose, uint32_t space) {
    tare_plan *plan = planner->plan;
    if (!memory_reserve(plan->region.allocator, &plan->buffers, plan->buffer_count + 1,
                        sizeof *plan->buffers))
        return NULL;
    const struct space *memory = &planner->devices->spaces[space];
    bool is_reachable = purpose == PURPOSE_PORTS || purpose == PURPOSE_STAGING;
    struct buffer *buffer = &plan->buffers[plan->buffer_count++];
    *buffer = (struct buffer){.purpose = purpose,
                              .space = space,
                              .kind = is_reachable ? memory->reachable : memory->tensors};
    return buffer;
}

tare_status place_at_end(struct planner *planner, enum purpose purpose, uint32_t storage,
                         uint64_t bytes) {
    tare_plan *plan = planner->plan;
    uint32_t space = storage_space(plan, storage);
    struct buffer *buffer = &plan->buffers[plan->buffer_count - 1];
    uint64_t max_bytes = kind_type(buffer->kind)->max_bytes;
    bytes = round_up(bytes, plan->alignment);
    if (buffer->purpose != purpose || buffer->space != space ||
        (max_bytes && buffer->bytes + bytes > max_bytes))
        buffer = add_buffer(planner, purpose, space);
    if (!buffer)
        return planner_fail_memory(planner);
    plan->places[storage].buffer = plan->buffer_count - 1;
    plan->places[storage].offset = buffer->bytes;
    buffer->bytes += bytes;
    return TARE_OK;
}

tare_status plan_check_buffers(const tare_plan *plan, tare_error *error) {
    const struct buffer *buffer = plan->oversized;
    if (!buffer)
        return TARE_OK;
    return fail(error, TARE_ERROR_BUDGET,
                "the plan needs one buffer of %s, but those of %s hold at most %s",
                size_text(buffer->bytes).text, space_name(&plan->runtime->devices, buffer->space),
                size_text(kind_type(buffer->kind)->max_bytes).text);
}
