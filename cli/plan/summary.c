#include "cli/plan/summary.h"

#include "cli/plan/placement.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define LINE(name, meaning, card_meaning)                                                          \
    { #name, meaning, card_meaning, offsetof(tare_ledger, name) }

const struct ledger_line ledger_lines[LEDGER_LINES] = {
    LINE(weights, "mapped pages included", "copied from the file"),
    LINE(state, "the KV cache", NULL),
    LINE(activations, "intermediate results, inputs and logits", "intermediate results"),
    LINE(workspace, "the kernels' scratch", NULL),
    LINE(staging, "transfer buffers", NULL),
    [PIPELINES_LINE] = LINE(pipelines, "the driver's, for compiling shaders", NULL),
    LINE(overhead, "tokenizer, threads, libraries and the process",
         "the driver's own, and rounding"),
};

uint64_t ledger_bytes(const tare_ledger *ledger, const struct ledger_line *line) {
    uint64_t bytes;
    memcpy(&bytes, (const char *)ledger + line->field, sizeof bytes);
    return bytes;
}

static bool is_host(const tare_ledger *ledger) {
    return strcmp(ledger->pool, "host") == 0;
}

struct meaning ledger_meaning(const tare_ledger *ledger, const struct ledger_line *line) {
    struct meaning meaning;
    if (line == &ledger_lines[PIPELINES_LINE] && ledger->pipeline_count)
        snprintf(meaning.text, sizeof meaning.text, "%" PRIu32 " pipeline%s: %s",
                 ledger->pipeline_count, ledger->pipeline_count == 1 ? "" : "s",
                 ledger->pipeline_method);
    else
        snprintf(meaning.text, sizeof meaning.text, "%s",
                 is_host(ledger) || !line->card_meaning ? line->meaning : line->card_meaning);
    return meaning;
}

bool ledger_is_shown(const tare_ledger *ledger) {
    return ledger->total || is_host(ledger);
}

struct forecast summary_forecast(const tare_model *model) {
    const tare_model_info *info = tare_model_describe(model);
    const tare_plan *plan = tare_model_plan(model);
    const tare_plan_info *runs = tare_plan_describe(plan);
    uint64_t rows = min_u64(info->batch_tokens, info->context_tokens);
    struct forecast forecast = {.prefill_rate = (double)rows / runs->large_run_seconds,
                                .decode_rate = 1 / runs->small_run_seconds,
                                .prefill_copied_bytes = runs->large_run_copied_bytes / rows,
                                .decode_copied_bytes = runs->small_run_copied_bytes};
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(tare_model_runtime(model), i)); i++)
        if (tare_plan_node_count(plan, i) && strcmp(device->costs_source, "default") == 0)
            forecast.default_device = device->name;
    return forecast;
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
    if (summary->model->task != TARE_TASK_EMBED)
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

static tare_status say_stage(struct summary *summary, tare_speech_stage stage, tare_error *error) {
    tare_plan *plan;
    tare_status status = tare_speech_plan_stage(summary->handle, stage, &plan, error);
    if (status != TARE_OK)
        return status;
    struct stage_share *share = &summary->stages[summary->stage_count++];
    share->name = tare_speech_stage_name(stage);
    const tare_ledger *ledger;
    for (uint32_t pool = 0; (ledger = tare_plan_ledger(plan, pool)); pool++) {
        share->weight_bytes += ledger->weights;
        share->state_bytes += ledger->state;
        share->working_bytes += ledger->activations + ledger->workspace;
    }
    tare_plan_release(plan);
    say(summary, "Stage", "%s: weights %s, state %s, activations and workspace %s", share->name,
        size_text(share->weight_bytes).text, size_text(share->state_bytes).text,
        size_text(share->working_bytes).text);
    return TARE_OK;
}

static void say_speed(struct summary *summary) {
    struct forecast forecast = summary_forecast(summary->handle);
    say(summary, "Speed", "about %.*f tokens/s", forecast.prefill_rate < 100,
        forecast.prefill_rate);
    if (summary->model->task != TARE_TASK_EMBED)
        say(summary, NULL, " in prefill and %.*f in decode", forecast.decode_rate < 100,
            forecast.decode_rate);
    if (summary->stage_count)
        say(summary, NULL, " of the %s stage", summary->stages[0].name);
    if (forecast.default_device)
        say(summary, NULL, ", by default costs for %s (see tare calibrate)",
            forecast.default_device);
    if (forecast.prefill_copied_bytes || forecast.decode_copied_bytes)
        say(summary, "Copies", "%s a token in prefill and %s in decode",
            size_text(forecast.prefill_copied_bytes).text,
            size_text(forecast.decode_copied_bytes).text);
    const tare_device_info *device;
    for (uint32_t i = 0;
         summary->fact_count < MAX_FACTS && (device = tare_runtime_device(summary->runtime, i));
         i++)
        if (!tare_plan_node_count(summary->plan, i))
            say(summary, "Idle", "%s: %s", device->name, tare_plan_idle_reason(summary->plan, i));
}

tare_status summary_make(const tare_model *model, const struct arguments *arguments,
                         struct summary *summary, tare_error *error) {
    *summary = (struct summary){arguments->model, model, tare_model_describe(model),
                                tare_model_runtime(model), .plan = tare_model_plan(model)};
    /* The search takes dozens of plans, and opening may have made it already. */
    if (arguments->context == TARE_CONTEXT_MAX && tare_plan_describe(summary->plan)->fits) {
        summary->max_context = summary->model->context_tokens;
    } else {
        tare_status status = tare_model_max_context(model, &summary->max_context, error);
        if (status != TARE_OK)
            return status;
    }
    say_model(summary);
    say_plan(summary);
    for (int i = 0; summary->model->task == TARE_TASK_SPEAK && i < TARE_SPEECH_STAGES; i++) {
        tare_status status = say_stage(summary, i, error);
        if (status != TARE_OK)
            return status;
    }
    say_speed(summary);
    return TARE_OK;
}

json_t *summary_describe_stages(const struct summary *summary) {
    json_t *stages = summary->stage_count ? json_array() : NULL;
    for (int i = 0; i < summary->stage_count; i++) {
        const struct stage_share *share = &summary->stages[i];
        json_array_append_new(stages, json_pack("{ss sI sI sI}", "name", share->name, "weights",
                                                (json_int_t)share->weight_bytes, "state",
                                                (json_int_t)share->state_bytes, "working",
                                                (json_int_t)share->working_bytes));
    }
    return stages;
}

static json_t *describe_pool(const tare_ledger *ledger, const char *source, uint64_t min_budget) {
    json_t *pool =
        json_pack("{so sI so sI sI sI so}", "name", report_name(ledger->pool), "budget",
                  (json_int_t)ledger->budget, "budget_source", report_name(source), "min_budget",
                  (json_int_t)min_budget, "total", (json_int_t)ledger->total, "pipeline_count",
                  (json_int_t)ledger->pipeline_count, "pipeline_method",
                  report_name(ledger->pipeline_method));
    for (const struct ledger_line *line = ledger_lines; line < ledger_lines + LEDGER_LINES; line++)
        json_object_set_new(pool, line->name, json_integer(ledger_bytes(ledger, line)));
    return pool;
}

tare_status summary_min_budgets(const tare_model *model, uint64_t **budgets, tare_error *error) {
    uint32_t count = 1;
    while (tare_runtime_pool(tare_model_runtime(model), count))
        count++;
    uint64_t *bytes = calloc(count, sizeof *bytes);
    tare_status status = bytes ? TARE_OK : fail_memory(error, "listing pools");
    for (uint32_t pool = 0; status == TARE_OK && pool < count; pool++)
        status = tare_model_min_budget(model, pool, &bytes[pool], error);
    *budgets = status == TARE_OK ? bytes : NULL;
    if (status != TARE_OK)
        free(bytes);
    return status;
}

static json_t *describe_devices(const tare_runtime *runtime, const tare_plan *plan) {
    json_t *nodes = json_object(), *idle = json_object(), *costs = json_object();
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++) {
        if (tare_plan_node_count(plan, i))
            json_object_set_new(nodes, device->name, json_integer(tare_plan_node_count(plan, i)));
        else
            json_object_set_new(idle, device->name, report_name(tare_plan_idle_reason(plan, i)));
        json_object_set_new(costs, device->name, json_string(device->costs_source));
    }
    return json_pack("{so so so}", "nodes", nodes, "idle", idle, "costs", costs);
}

void summary_report(const tare_model *model, const uint64_t *min_budgets, struct report *report) {
    const tare_runtime *runtime = tare_model_runtime(model);
    const tare_plan *plan = tare_model_plan(model);
    json_t *pools = json_array();
    const tare_ledger *ledger;
    for (uint32_t i = 0; (ledger = tare_plan_ledger(plan, i)); i++) {
        const char *source = tare_runtime_pool(runtime, i)->budget_source;
        json_array_append_new(pools, describe_pool(ledger, source, min_budgets[i]));
    }
    const tare_model_info *info = tare_model_describe(model);
    report_members(report,
                   json_pack("{sI sI ss sI so so}", "context", (json_int_t)info->context_tokens,
                             "batch", (json_int_t)info->batch_tokens, "cache",
                             tare_type_describe(info->cache_type)->name, "threads",
                             (json_int_t)tare_runtime_thread_count(runtime), "pools", pools,
                             "placement", placement_describe(model)));
    report_members(report, describe_devices(runtime, plan));
    struct forecast forecast = summary_forecast(model);
    report_members(report, json_pack("{s{so? so?} s{sI sI}}", "predicted", "prefill_tps",
                                     json_real(forecast.prefill_rate), "decode_tps",
                                     json_real(forecast.decode_rate), "copied_bytes_per_token",
                                     "prefill", (json_int_t)forecast.prefill_copied_bytes, "decode",
                                     (json_int_t)forecast.decode_copied_bytes));
}
