/* No driver tells a pipeline's size before it exists, so a plan is settled only while loading. */
#include "runtime/execute/program.h"
#include "support/error.h"

#include <string.h>

enum { MAX_NEW_PLACEMENTS = 2 };

static void unload(tare_program *program, uint32_t index) {
    const struct device *device = program->plan->runtime->devices.usable[index];
    if (program->has_pipelines[index] && !runtime_is_inherited(program->plan->runtime))
        device->plugin->unload(device->own, program->pipelines[index]);
    program->has_pipelines[index] = false;
    program->pipelines[index] = NULL;
}

void program_unsettle(tare_program *program) {
    tare_runtime *runtime = program->plan->runtime;
    for (uint32_t d = 0; d < runtime->devices.usable_count; d++)
        unload(program, d);
    if (program->is_reserved)
        pools_return(&runtime->pools, program->plan->ledgers);
}

static tare_status reserve(const tare_plan *plan, const tare_ledger *held, tare_error *error) {
    tare_status status = plan_check_buffers(plan, error);
    return status ? status : pools_reserve(&plan->runtime->pools, plan->ledgers, held, error);
}

static tare_status compile(tare_program *program, uint32_t index, struct charge *charge,
                           bool *is_settled, tare_error *error) {
    const struct device *device = program->plan->runtime->devices.usable[index];
    const tare_pipeline_set *planned = &program->plan->pipelines[index];
    if (!planned->count || program->has_pipelines[index])
        return TARE_OK;
    tare_pipeline_set set = {sizeof set, planned->count, .keys = planned->keys};
    tare_status status =
        device->plugin->compile(device->own, &set, &program->pipelines[index], error);
    if (status) {
        error_prefix(error, "building %u pipelines on %s", planned->count, device->info.name);
        return status;
    }
    program->has_pipelines[index] = true;
    *charge = (struct charge){set.pool_bytes, set.host_bytes, set.method ? set.method : ""};
    *is_settled &= set.pool_bytes == planned->pool_bytes && set.host_bytes == planned->host_bytes &&
                   strcmp(charge->method, planned->method ? planned->method : "") == 0;
    return TARE_OK;
}

static bool have_same_keys(const tare_pipeline_set *a, const tare_pipeline_set *b) {
    return a->count == b->count &&
           (!a->count || memcmp(a->keys, b->keys, a->count * sizeof *a->keys) == 0);
}

static tare_status replace_plan(tare_program *program, const struct charge *charges,
                                bool keeps_placement, tare_error *error) {
    tare_plan *plan = NULL;
    tare_status status = plan_again(program->plan, charges, keeps_placement, &plan, error);
    if (status || (status = reserve(plan, program->plan->ledgers, error))) {
        error_prefix(error, "with its pipelines as measured");
        tare_plan_release(plan);
        return status;
    }
    for (uint32_t d = 0; d < plan->runtime->devices.usable_count; d++)
        if (!have_same_keys(&plan->pipelines[d], &program->plan->pipelines[d]))
            unload(program, d);
    tare_plan_release(program->plan);
    program->plan = plan;
    return TARE_OK;
}

tare_status program_settle(tare_program *program, uint32_t flags, tare_error *error) {
    tare_runtime *runtime = program->plan->runtime;
    struct charge charges[MAX_USABLE_DEVICES] = {{0}};
    uint32_t new_placements = flags & TARE_LOAD_KEEP_PLAN ? 0 : MAX_NEW_PLACEMENTS;
    tare_status status = reserve(program->plan, NULL, error);
    program->is_reserved = !status;
    if (status || (status = workers_start(runtime->workers, error)))
        return status;
    /* With the placement kept, only other tiles can ask for other pipelines; one turn allows that.
     */
    for (uint32_t turn = 0; turn <= new_placements + 2; turn++) {
        bool is_settled = true;
        for (uint32_t d = 0; !status && d < runtime->devices.usable_count; d++)
            status = compile(program, d, &charges[d], &is_settled, error);
        if (status || is_settled ||
            (status = replace_plan(program, charges, turn >= new_placements, error)))
            return status;
    }
    return fail(error, TARE_ERROR_BUDGET, "the memory of the pipelines changes with each new plan");
}
