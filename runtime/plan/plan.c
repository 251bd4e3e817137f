/* The plan object. */
#include "runtime/arguments.h"
#include "runtime/place/choose.h"

/* `kept` is the plan whose placement to keep, or null. */
static tare_status create(struct study study, const tare_plan *kept, tare_plan **plan) {
    const tare_runtime *runtime = study.graph->runtime;
    if (!runtime->devices.usable_count) {
        error_set(study.error, TARE_ERROR_DEVICE,
                  "cannot plan without a device, such as that of libtare-cpu.so");
        plugins_explain(&runtime->plugins, study.error);
        return TARE_ERROR_DEVICE;
    }
    study.devices = &runtime->devices;
    tare_status status = study_graph(&study);
    if (!status)
        status = kept ? redraft(&study, kept, plan) : choose_plan(&study, plan);
    region_free(&study.region);
    return status;
}

tare_status tare_plan_create(tare_graph *graph, const tare_plan_options *given, tare_plan **plan,
                             tare_error *error) {
    BEGIN_CONSTRUCTOR(graph, plan, error);
    tare_plan_options options;
    tare_status status = options_read(&options, sizeof options, given, "tare_plan_options", error);
    if (status || (status = tare_graph_status(graph, error)) ||
        (status = runtime_check_process(graph->runtime, error)))
        return status;
    if (options.flags & ~(TARE_PLAN_PLAIN | TARE_PLAN_TRACED))
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown plan flags %#x", options.flags);
    for (const tare_pin *pin = options.pins; pin && pin->pattern; pin++)
        if (!pin->device)
            return fail(error, TARE_ERROR_ARGUMENT, "the pin '%s' names no device", pin->pattern);
    options.session_count += !options.session_count;
    graph->is_frozen = true;
    return create((struct study){.graph = graph, .options = options, .error = error}, NULL, plan);
}

tare_status plan_again(const tare_plan *plan, const struct charge *charges, bool keeps_placement,
                       tare_plan **result, tare_error *error) {
    return create((struct study){.graph = plan->graph,
                                 .options = plan->options,
                                 .charges = charges,
                                 .held = plan->ledgers,
                                 .error = error},
                  keeps_placement ? plan : NULL, result);
}

void tare_plan_retain(tare_plan *plan) {
    if (plan)
        references_add(&plan->references);
}

void tare_plan_release(tare_plan *plan) {
    if (!plan || !references_drop(&plan->references))
        return;
    tare_graph *graph = plan->graph;
    region_free(&plan->region);
    memory_free(plan->buffers);
    memory_free(plan);
    tare_graph_release(graph);
}

const tare_plan_info *tare_plan_describe(const tare_plan *plan) {
    return plan ? &plan->info : NULL;
}

const tare_ledger *tare_plan_ledger(const tare_plan *plan, uint32_t pool) {
    return plan && pool < plan->runtime->pools.count ? &plan->ledgers[pool] : NULL;
}

uint32_t tare_plan_node_count(const tare_plan *plan, uint32_t device) {
    return plan && device < plan->runtime->devices.count ? plan->node_counts[device] : 0;
}

const char *tare_plan_idle_reason(const tare_plan *plan, uint32_t device) {
    return plan && device < plan->runtime->devices.count ? plan->idle_reasons[device] : NULL;
}

const tare_resident *tare_plan_resident(const tare_plan *plan, uint32_t index) {
    return plan && index < plan->resident_count ? &plan->residents[index] : NULL;
}

const tare_block *tare_plan_block(const tare_plan *plan, uint32_t index) {
    return plan && index < plan->block_count ? plan->blocks[index] : NULL;
}
