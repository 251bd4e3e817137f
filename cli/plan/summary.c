#include "cli/plan/summary.h"

#include "support/error.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#define LINE(name, meaning)                                                                        \
    { #name, meaning, offsetof(tare_ledger, name) }

const struct ledger_line ledger_lines[LEDGER_LINES] = {
    LINE(weights, "mapped pages included"),
    LINE(state, "the KV cache"),
    LINE(activations, "intermediate results, inputs and logits"),
    LINE(workspace, "the kernels' scratch"),
    LINE(staging, "transfer buffers"),
    LINE(pipelines, "compiled shaders"),
    LINE(overhead, "tokenizer, threads, libraries and the process"),
};

uint64_t ledger_bytes(const tare_ledger *ledger, const struct ledger_line *line) {
    uint64_t bytes;
    memcpy(&bytes, (const char *)ledger + line->field, sizeof bytes);
    return bytes;
}

/* Begins a fact, or with a null label adds to the last. */
__attribute__((format(printf, 3, 4))) static void say(struct summary *summary, const char *label,
                                                      const char *format, ...) {
    if (label)
        summary->facts[summary->fact_count++].label = label;
    struct fact *fact = &summary->facts[summary->fact_count - 1];
    size_t used = strlen(fact->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fact->text + used, sizeof fact->text - used, format, arguments);
    va_end(arguments);
}

static void say_model(struct summary *summary) {
    const tare_model_info *model = summary->model;
    double count = (double)model->parameter_count / 1000;
    const char *unit = "kMBT";
    for (; count >= 999.5 && unit[1]; unit++)
        count /= 1000;
    say(summary, "Model", "%s, %.3g%c parameters, %" PRIu32 " layers of width %" PRIu32,
        model->family, count, *unit, model->layer_count, model->width);

    say(summary, "Context", "%" PRIu32 " (model's own: %" PRIu32 "; ", model->context_tokens,
        model->trained_context_tokens);
    if (summary->max_context)
        say(summary, NULL, "longest that fits: %" PRIu32 ")", summary->max_context);
    else
        say(summary, NULL, "none fits)");
}

static void say_plan(struct summary *summary) {
    const tare_plan_info *plan = tare_plan_describe(summary->plan);
    say(summary, "Batch", "%" PRIu32, summary->model->batch_tokens);
    if (plan->tile_rows)
        say(summary, NULL, ", in tiles of %" PRIu32 " rows", plan->tile_rows);
    say(summary, "Cache", "%s", tare_type_describe(summary->model->cache_type)->name);

    say(summary, "Nodes", "%s", "");
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(summary->runtime, i)); i++)
        if (tare_plan_node_count(summary->plan, i))
            say(summary, NULL, "%" PRIu32 " on %s, ", tare_plan_node_count(summary->plan, i),
                device->name);
    uint32_t threads = tare_runtime_thread_count(summary->runtime);
    say(summary, NULL, "with %" PRIu32 " thread%s", threads, threads == 1 ? "" : "s");

    uint64_t spare = plan->arena_bytes - plan->arena_lower_bound_bytes;
    say(summary, "Arena", "%s, ", size_text(plan->arena_bytes).text);
    if (spare)
        say(summary, NULL, "%.2f%% above its lower bound of %s",
            100.0 * (double)spare / (double)plan->arena_lower_bound_bytes,
            size_text(plan->arena_lower_bound_bytes).text);
    else
        say(summary, NULL, "equal to its lower bound");
}

tare_status summary_make(const tare_model *model, const char *name, struct summary *summary,
                         tare_error *error) {
    *summary = (struct summary){name, model, tare_model_describe(model), tare_model_runtime(model),
                                .plan = tare_model_plan(model)};
    tare_status status = tare_model_max_context(model, &summary->max_context, error);
    if (status != TARE_OK)
        return status;
    say_model(summary);
    say_plan(summary);
    return TARE_OK;
}

static json_t *describe_pool(const tare_ledger *ledger, const char *source, uint64_t min_budget) {
    json_t *pool =
        json_pack("{so sI so sI sI}", "name", report_name(ledger->pool), "budget",
                  (json_int_t)ledger->budget, "budget_source", report_name(source), "min_budget",
                  (json_int_t)min_budget, "total", (json_int_t)ledger->total);
    for (const struct ledger_line *line = ledger_lines; line < ledger_lines + LEDGER_LINES; line++)
        json_object_set_new(pool, line->name, json_integer(ledger_bytes(ledger, line)));
    return pool;
}

tare_status summary_report(const tare_model *model, struct report *report, tare_error *error) {
    const tare_runtime *runtime = tare_model_runtime(model);
    const tare_plan *plan = tare_model_plan(model);
    json_t *pools = json_array();
    const tare_ledger *ledger;
    for (uint32_t i = 0; (ledger = tare_plan_ledger(plan, i)); i++) {
        uint64_t min_budget;
        tare_status status = tare_model_min_budget(model, i, &min_budget, error);
        if (status != TARE_OK) {
            json_decref(pools);
            return status;
        }
        const char *source = tare_runtime_pool(runtime, i)->budget_source;
        json_array_append_new(pools, describe_pool(ledger, source, min_budget));
    }
    json_t *nodes = json_object();
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (tare_plan_node_count(plan, i))
            json_object_set_new(nodes, device->name, json_integer(tare_plan_node_count(plan, i)));

    const tare_model_info *info = tare_model_describe(model);
    report_members(report,
                   json_pack("{sI sI ss sI so so}", "context", (json_int_t)info->context_tokens,
                             "batch", (json_int_t)info->batch_tokens, "cache",
                             tare_type_describe(info->cache_type)->name, "threads",
                             (json_int_t)tare_runtime_thread_count(runtime), "nodes", nodes,
                             "pools", pools));
    return TARE_OK;
}
