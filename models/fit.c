#include "models/fit.h"

#include "models/tokenizer/tokenizer.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    DEFAULT_CONTEXT_TOKENS = 8192,
    SHORT_CONTEXT_TOKENS = 128,
    DEFAULT_BATCH_TOKENS = 512,
    SMALL_BATCH_TOKENS = 32,
};

/* ---- The sizes that the options allow ---- */

static uint32_t context_limit(const tare_model *model) {
    uint32_t batch = model->takes_whole_texts ? model->options.batch_tokens : 0;
    uint64_t trained = (uint64_t)model->architecture.context_tokens * model->options.sequence_count;
    return min_u64(trained, batch ? batch : MAX_CONTEXT_TOKENS);
}

static uint32_t wanted_context(const tare_model *model) {
    uint32_t asked = model->options.context_tokens;
    uint32_t usual = model->usual_context_tokens ? model->usual_context_tokens : UINT32_MAX;
    if (asked == TARE_CONTEXT_MAX)
        return context_limit(model);
    return asked ? asked : min_u64(context_limit(model), min_u64(usual, DEFAULT_CONTEXT_TOKENS));
}

static uint32_t shortest_context(const tare_model *model) {
    uint32_t asked = model->options.context_tokens;
    if (asked)
        return asked == TARE_CONTEXT_MAX ? 1 : asked;
    return min_u64(wanted_context(model), max_u64(SHORT_CONTEXT_TOKENS, model->options.logit_rows));
}

/* Sizes with the batch that the options set, or else with about `batch_tokens`. */
static struct network_sizes sizes_near(const tare_model *model, uint32_t context_tokens,
                                       uint32_t batch_tokens) {
    const tare_model_options *options = &model->options;
    uint32_t batch = options->batch_tokens
                         ? options->batch_tokens
                         : min_u64(max_u64(batch_tokens, options->logit_rows), context_tokens);
    if (model->takes_whole_texts && !options->batch_tokens)
        batch = max_u64(batch_tokens, context_tokens);
    uint32_t rows = min_u64(options->logit_rows, min_u64(batch, context_tokens));
    return (struct network_sizes){context_tokens, batch, rows, options->cache_type,
                                  options->weight_type};
}

static struct network_sizes smallest_sizes(const tare_model *model, uint32_t context_tokens) {
    return sizes_near(model, context_tokens,
                      context_tokens > SHORT_CONTEXT_TOKENS ? SMALL_BATCH_TOKENS : 1);
}

/* ---- Planning ---- */

/* What this library keeps beside the runtime's own memory. */
static uint64_t caller_bytes(const tare_model *model, const struct candidate *candidate) {
    uint64_t held = checkpoint_held_bytes(model->checkpoint);
    uint64_t peak = checkpoint_peak_bytes(model->checkpoint);
    if (model->tokenizer) {
        peak = max_u64(peak, held + tokenizer_peak_bytes(model->tokenizer));
        held += tokenizer_held_bytes(model->tokenizer);
    }
    /* Opening needed more for a while, but the weights were not there yet. */
    held = max_u64(held, peak - min_u64(peak, candidate->ports.weight_bytes));
    return memory_bytes(model) + model->region.total_bytes + held +
           model->kind->session_bytes(model, candidate) * model->options.session_count;
}

static tare_status plan_sizes(const tare_model *model, struct network_sizes sizes,
                              struct candidate *candidate, tare_error *error) {
    *candidate = (struct candidate){.sizes = sizes};
    tare_graph *graph;
    tare_status status = model->kind->build(model, candidate, &graph, error);
    if (status)
        return status;
    tare_plan_options options = {
        .struct_size = sizeof options,
        .flags = model->options.flags & TARE_MODEL_TRACED ? TARE_PLAN_TRACED : 0,
        .session_count = model->options.session_count,
        .caller_bytes = caller_bytes(model, candidate),
        .pins = model->options.pins};
    status = tare_plan_create(graph, &options, &candidate->plan, error);
    tare_graph_release(graph);
    return status;
}

static bool fits(const struct candidate *candidate) {
    return tare_plan_describe(candidate->plan)->fits;
}

static tare_status plan_smallest(const tare_model *model, struct candidate *candidate,
                                 tare_error *error) {
    return plan_sizes(model, smallest_sizes(model, shortest_context(model)), candidate, error);
}

/* ---- The longest context ---- */

struct probe {
    uint32_t context_tokens;
    double spare_bytes; /* in the tightest pool; negative if it does not fit */
};

/* `budgets` is a plan made at the moment whose budgets count. */
static tare_status probe_context(const tare_model *model, const tare_plan *budgets,
                                 uint32_t context_tokens, struct probe *probe, tare_error *error) {
    *probe = (struct probe){context_tokens, INFINITY};
    struct candidate candidate;
    tare_status status =
        plan_sizes(model, smallest_sizes(model, context_tokens), &candidate, error);
    if (status)
        return status;
    const tare_ledger *ledger;
    for (uint32_t pool = 0; (ledger = tare_plan_ledger(candidate.plan, pool)); pool++) {
        double budget = (double)tare_plan_ledger(budgets, pool)->budget;
        /* A card that the host can stand in for limits nothing, and would mislead the next guess.
         */
        if (ledger->min_budget)
            probe->spare_bytes = fmin(probe->spare_bytes, budget - (double)ledger->min_budget);
    }
    tare_plan_release(candidate.plan);
    return TARE_OK;
}

/* Past a short context the total is nearly a straight line, so two steps along it usually end the
 * search. Halving on later odd steps bounds it where the line bends. */
static uint32_t next_guess(struct probe low, struct probe high, uint32_t step) {
    if (high.context_tokens > SHORT_CONTEXT_TOKENS + 1 &&
        low.context_tokens <= SHORT_CONTEXT_TOKENS)
        return SHORT_CONTEXT_TOKENS + 1;
    if (!low.context_tokens)
        return 1;
    uint32_t gap = high.context_tokens - low.context_tokens;
    double share =
        step > 4 && step % 2 ? 0.5 : low.spare_bytes / (low.spare_bytes - high.spare_bytes);
    return low.context_tokens + min_u64(max_u64((uint64_t)(share * gap), 1), gap - 1);
}

/* The longest of at most `limit` tokens that fits, or 0. */
static tare_status longest_context(const tare_model *model, const tare_plan *budgets,
                                   uint32_t limit, uint32_t *context_tokens, tare_error *error) {
    struct probe low = {0, 0};
    struct probe high = {limit + 1, -1};
    for (uint32_t step = 0; high.context_tokens - low.context_tokens > 1; step++) {
        struct probe probe;
        tare_status status = probe_context(
            model, budgets, step ? next_guess(low, high, step) : limit, &probe, error);
        if (status)
            return status;
        *(probe.spare_bytes >= 0 ? &low : &high) = probe;
    }
    *context_tokens = low.context_tokens;
    return TARE_OK;
}

/* ---- Choosing ---- */

/* The tokens that share one reading of the weights, which is what makes a prompt fast. A batch that
 * is too large for a device's buffers counts as the worst. */
static uint32_t rows_at_once(const struct candidate *candidate) {
    if (tare_plan_describe(candidate->plan)->is_held_back)
        return 0;
    uint32_t tile_rows = tare_plan_describe(candidate->plan)->tile_rows;
    return min_u64(candidate->sizes.batch_tokens, tile_rows ? tile_rows : UINT32_MAX);
}

/* Takes the smallest batch, and then doubles it for as long as more rows run at once. */
static tare_status choose_batch(tare_model *model, uint32_t context_tokens, tare_error *error) {
    uint32_t largest = sizes_near(model, context_tokens, DEFAULT_BATCH_TOKENS).batch_tokens;
    struct candidate *chosen = &model->chosen;
    tare_plan_release(chosen->plan);
    tare_status status = plan_sizes(model, smallest_sizes(model, context_tokens), chosen, error);
    while (!status && fits(chosen) && chosen->sizes.batch_tokens < largest) {
        uint32_t batch_tokens = min_u64(2 * chosen->sizes.batch_tokens, largest);
        struct candidate next;
        status = plan_sizes(model, sizes_near(model, context_tokens, batch_tokens), &next, error);
        if (status || !fits(&next) || rows_at_once(&next) <= rows_at_once(chosen)) {
            tare_plan_release(next.plan);
            break;
        }
        tare_plan_release(chosen->plan);
        *chosen = next;
    }
    return status;
}

static tare_status give_way(tare_model *model, uint32_t wanted_tokens, tare_error *error) {
    uint32_t shortest = shortest_context(model);
    uint32_t context = wanted_tokens;
    tare_status status = shortest < context
                             ? longest_context(model, model->chosen.plan, context, &context, error)
                             : TARE_OK;
    context = max_u64(context, shortest);
    /* The very longest context leaves room for the slowest tiles alone. A default that has to be
     * cut anyway gives up a few more tokens. */
    bool may_cut = !model->options.context_tokens && context < wanted_tokens;
    for (uint32_t step = 4; !status; step *= 4) {
        status = choose_batch(model, context, error);
        if (status || !may_cut || context == shortest ||
            rows_at_once(&model->chosen) >=
                min_u64(model->chosen.sizes.batch_tokens, SMALL_BATCH_TOKENS))
            break;
        context -= min_u64(step, context - shortest);
    }
    return status;
}

static void log_choice(const tare_model *model, struct network_sizes wanted) {
    const struct network_sizes *sizes = &model->chosen.sizes;
    tare_error note;
    if (sizes->context_tokens < wanted.context_tokens) {
        error_set(&note, TARE_OK, "to fit the budget, the context holds %u tokens instead of %u",
                  sizes->context_tokens, wanted.context_tokens);
        tare_runtime_log(model->runtime,
                         model->options.context_tokens ? TARE_LOG_INFO : TARE_LOG_WARNING,
                         note.message);
    }
    if (sizes->batch_tokens < min_u64(wanted.batch_tokens, sizes->context_tokens)) {
        error_set(&note, TARE_OK, "to fit the budget, the batch is %u instead of %u",
                  sizes->batch_tokens, wanted.batch_tokens);
        tare_runtime_log(model->runtime, TARE_LOG_INFO, note.message);
    }
}

tare_status fit_choose(tare_model *model, tare_error *error) {
    struct network_sizes wanted = sizes_near(model, wanted_context(model), DEFAULT_BATCH_TOKENS);
    tare_status status = plan_sizes(model, wanted, &model->chosen, error);
    if (status || (fits(&model->chosen) && rows_at_once(&model->chosen) == wanted.batch_tokens))
        return status;
    status = give_way(model, wanted.context_tokens, error);
    if (!status && fits(&model->chosen))
        log_choice(model, wanted);
    return status;
}

/* ---- What would fit ---- */

tare_status tare_model_max_context(const tare_model *model, uint32_t *context_tokens,
                                   tare_error *error) {
    if (!model || !context_tokens)
        return fail_null(error, __func__);
    return longest_context(model, model->chosen.plan, context_limit(model), context_tokens, error);
}

/* A ledger's budget is what other programs left of the pool's. */
static uint64_t held_by_others(const tare_model *model, const tare_plan *budgets, uint32_t pool) {
    return tare_runtime_pool(model->runtime, pool)->budget_bytes -
           tare_plan_ledger(budgets, pool)->budget;
}

tare_status tare_model_min_budget(const tare_model *model, uint32_t pool, uint64_t *bytes,
                                  tare_error *error) {
    if (!model || !bytes)
        return fail_null(error, __func__);
    if (!tare_runtime_pool(model->runtime, pool))
        return fail(error, TARE_ERROR_BOUNDS, "the runtime has no pool %u", pool);
    struct candidate smallest;
    tare_status status = plan_smallest(model, &smallest, error);
    if (status)
        return status;
    *bytes = saturating_add(tare_plan_ledger(smallest.plan, pool)->min_budget,
                            held_by_others(model, model->chosen.plan, pool));
    tare_plan_release(smallest.plan);
    return TARE_OK;
}

/* `smallest` is a plan made just now, so it has the budgets of this moment. */
static void describe_shortfall(const tare_model *model, const tare_plan *smallest, uint32_t pool,
                               uint32_t longest, tare_error *error) {
    const tare_pool_info *info = tare_runtime_pool(model->runtime, pool);
    const tare_ledger *now = tare_plan_ledger(smallest, pool);
    uint64_t total = tare_plan_ledger(model->chosen.plan, pool)->total;
    uint64_t held = held_by_others(model, smallest, pool);
    uint64_t enough = saturating_add(now->min_budget, held);
    char context[80] = "no context fits this one";
    if (longest)
        snprintf(context, sizeof context, "the longest context that fits this one is %u tokens",
                 longest);
    error_set(
        error, TARE_ERROR_BUDGET,
        "with a context of %u tokens the model needs %s of pool %s, %s more than %s budget of "
        "%s (%s); the smallest budget that would do is %" PRIu64 " bytes (%s), and %s",
        model->chosen.sizes.context_tokens, size_text(total).text, info->name,
        size_text(total - now->budget).text, held ? "other models leave of the" : "the",
        size_text(info->budget_bytes).text, info->budget_source, enough, size_text(enough).text,
        context);
}

void fit_explain_refusal(const tare_model *model, tare_error *error) {
    struct candidate smallest;
    if (!error || plan_smallest(model, &smallest, NULL))
        return;
    uint32_t pool = 0;
    const tare_ledger *now;
    while ((now = tare_plan_ledger(smallest.plan, pool)) &&
           tare_plan_ledger(model->chosen.plan, pool)->total <= now->budget)
        pool++;
    uint32_t longest;
    if (now && !longest_context(model, smallest.plan, context_limit(model), &longest, NULL))
        describe_shortfall(model, smallest.plan, pool, longest, error);
    tare_plan_release(smallest.plan);
}
