#include "runtime/execute/program.h"

#include "runtime/arguments.h"
#include "runtime/source.h"

#include <sys/mman.h>

static tare_status open_buffer(const tare_plan *plan, const struct buffer *planned,
                               tare_buffer *buffer, tare_error *error) {
    if (planned->purpose == PURPOSE_WEIGHTS)
        return buffer_create(plan->runtime, planned->kind, planned->bytes, "weights", buffer,
                             error);
    if (planned->purpose != PURPOSE_EXTENT)
        return TARE_OK;
    *buffer = (tare_buffer){.data = (void *)planned->data, .bytes = planned->bytes};
    return buffer->data ? TARE_OK
                        : source_map(planned->source, planned->source_offset, planned->bytes,
                                     &buffer->data, error);
}

static tare_status load(tare_program *program, const tare_load_options *options,
                        tare_error *error) {
    tare_status status = program_settle(program, options->flags, error);
    if (status)
        return status;
    const tare_plan *plan = program->plan;
    program->buffers =
        memory_allocate(&plan->runtime->allocator, plan->buffer_count, sizeof *program->buffers);
    if (!program->buffers)
        return fail_memory(error, "loading a program");
    for (uint32_t b = 0; !status && b < plan->buffer_count; b++)
        status = open_buffer(plan, &plan->buffers[b], &program->buffers[b], error);
    return status ? status : program_fill(program, options, error);
}

tare_status tare_program_load(tare_plan *plan, const tare_load_options *given,
                              tare_program **program, tare_error *error) {
    BEGIN_CONSTRUCTOR(plan, program, error);
    tare_load_options options;
    tare_status status = options_read(&options, sizeof options, given, "tare_load_options", error);
    if (status || (status = runtime_check_process(plan->runtime, error)))
        return status;
    if (options.flags & ~TARE_LOAD_KEEP_PLAN)
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown load flags %#x", options.flags);
    tare_program *loaded = memory_allocate(&plan->runtime->allocator, 1, sizeof *loaded);
    if (!loaded)
        return fail_memory(error, "loading a program");
    tare_plan_retain(plan);
    loaded->plan = plan;
    status = load(loaded, &options, error);
    if (status)
        tare_program_release(loaded);
    else
        *program = loaded;
    return status;
}

void tare_program_retain(tare_program *program) {
    if (program)
        references_add(&program->references);
}

void tare_program_release(tare_program *program) {
    if (!program || !references_drop(&program->references))
        return;
    tare_plan *plan = program->plan;
    for (uint32_t b = 0; program->buffers && b < plan->buffer_count; b++) {
        const struct buffer *planned = &plan->buffers[b];
        tare_buffer *buffer = &program->buffers[b];
        if (planned->purpose != PURPOSE_EXTENT)
            buffer_destroy(plan->runtime, planned->kind, buffer);
        else if (buffer->data && !planned->data)
            munmap(buffer->data, buffer->bytes);
    }
    program_unsettle(program);
    memory_free(program->buffers);
    memory_free(program);
    tare_plan_release(plan);
}

tare_plan *tare_program_plan(const tare_program *program) {
    return program ? program->plan : NULL;
}
