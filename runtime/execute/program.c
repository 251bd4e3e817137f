#include "runtime/execute/program.h"

#include "runtime/arguments.h"
#include "runtime/source.h"

#include <sys/mman.h>

static tare_status open_extents(tare_program *program, tare_error *error) {
    for (uint32_t i = 0; i < program->plan->extent_count; i++) {
        const struct extent *extent = &program->plan->extents[i];
        void *data = (void *)extent->data;
        tare_status status =
            data ? TARE_OK
                 : source_map(extent->source, extent->offset, extent->bytes, &data, error);
        if (status)
            return status;
        program->buffers[BUFFER_EXTENTS + i] = (tare_buffer){.data = data, .bytes = extent->bytes};
    }
    return TARE_OK;
}

static tare_status load(tare_program *program, const tare_load_options *options,
                        tare_error *error) {
    const tare_plan *plan = program->plan;
    tare_runtime *runtime = plan->runtime;
    tare_status status = pools_reserve(&runtime->pools, plan->ledgers, error);
    program->is_reserved = !status;
    if (status || (status = workers_start(runtime->workers, error)) ||
        (status = open_extents(program, error)))
        return status;
    status = buffer_create(runtime, plan->tensor_memory, plan->buffer_bytes[BUFFER_WEIGHTS],
                           "weights", &program->buffers[BUFFER_WEIGHTS], error);
    return status ? status : program_fill(program, options, error);
}

tare_status tare_program_load(tare_plan *plan, const tare_load_options *given,
                              tare_program **program, tare_error *error) {
    BEGIN_CONSTRUCTOR(plan, program, error);
    tare_load_options options;
    tare_status status = options_read(&options, sizeof options, given, "tare_load_options", error);
    if (status || (status = runtime_check_process(plan->runtime, error)))
        return status;
    tare_program *loaded =
        memory_allocate(&plan->runtime->allocator,
                        sizeof *loaded + plan_buffer_count(plan) * sizeof(tare_buffer), 1);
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
    for (uint32_t i = 0; i < plan->extent_count; i++) {
        const tare_buffer *buffer = &program->buffers[BUFFER_EXTENTS + i];
        if (buffer->data && !plan->extents[i].data)
            munmap(buffer->data, buffer->bytes);
    }
    buffer_destroy(plan->runtime, plan->tensor_memory, &program->buffers[BUFFER_WEIGHTS]);
    if (program->is_reserved)
        pools_return(&plan->runtime->pools, plan->ledgers);
    memory_free(program);
    tare_plan_release(plan);
}
