/* tare bench. Prefill and decode mean what pp and tg do in llama-bench: each starts from `depth`
 * tokens of context, computes the logits of the last token that it is given, and samples nothing.
 * Several sequences each do all of that, together, and the rates are of all their tokens.
 */
#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "cli/plan/summary.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

struct part {
    const char *name;
    uint64_t token_count;
    uint64_t step_tokens; /* in one evaluation */
    double predicted_rate;
    double rates[MAX_TIMINGS]; /* tokens a second, sorted */
};

struct bench {
    struct job *job;
    tare_token *tokens; /* sequence i begins at the i-th */
    tare_evaluation items[TARE_MAX_SEQUENCES];
};

static int compare_rates(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(const struct part *part, uint64_t repeat) {
    return (part->rates[(repeat - 1) / 2] + part->rates[repeat / 2]) / 2;
}

/* Computes `count` tokens after the first `depth`, `step` at a time. */
static tare_status compute(struct bench *bench, uint64_t depth, uint64_t count, uint64_t step,
                           tare_error *error) {
    uint32_t sequence_count = bench->job->arguments.sequences;
    tare_status status = TARE_OK;
    for (uint32_t i = 0; i < sequence_count && status == TARE_OK; i++)
        status = tare_sequence_rewind(bench->items[i].sequence, depth, error);
    for (uint64_t done = 0; done < count && status == TARE_OK; done += step) {
        for (uint32_t i = 0; i < sequence_count; i++)
            bench->items[i] = (tare_evaluation){bench->items[i].sequence,
                                                bench->tokens + i + depth + done, step, 1};
        status = tare_context_evaluate(tare_sequence_context(bench->job->sequence), bench->items,
                                       sequence_count, error);
    }
    return status;
}

static tare_status measure(struct bench *bench, struct part *part, tare_error *error) {
    const struct arguments *arguments = &bench->job->arguments;
    if (!part->token_count)
        return TARE_OK;
    /* One batch reads every weight and touches all the working memory. */
    uint64_t warm_up =
        min_u64(part->step_tokens, tare_model_describe(bench->job->model)->batch_tokens);
    tare_status status = compute(bench, arguments->depth, warm_up, warm_up, error);
    for (uint64_t i = 0; i < arguments->repeat && status == TARE_OK; i++) {
        double started = console_seconds();
        status = compute(bench, arguments->depth, part->token_count, part->step_tokens, error);
        part->rates[i] =
            (double)(part->token_count * arguments->sequences) / (console_seconds() - started);
    }
    qsort(part->rates, arguments->repeat, sizeof *part->rates, compare_rates);
    return status;
}

static void print_part(const struct part *part, const struct arguments *arguments) {
    if (part->token_count)
        printf("%-8s%8" PRIu64 "%8" PRIu64 "%12.2f%12.2f%12.2f%12.2f\n", part->name,
               part->token_count, arguments->depth, median(part, arguments->repeat), part->rates[0],
               part->rates[arguments->repeat - 1], part->predicted_rate);
}

static void report_part(struct report *report, const struct part *part, uint64_t repeat) {
    json_t *samples = json_array();
    for (uint64_t i = 0; part->token_count && i < repeat; i++)
        json_array_append_new(samples, json_real(part->rates[i]));
    json_t *rate = part->token_count ? json_real(median(part, repeat)) : json_null();
    report_members(report,
                   json_pack("{s+o s+o s+I}", part->name, "_tps", rate, part->name, "_samples",
                             samples, part->name, "_tokens", (json_int_t)part->token_count));
}

static tare_status measure_all(struct bench *bench, tare_error *error) {
    struct job *job = bench->job;
    const struct arguments *arguments = &job->arguments;
    struct forecast forecast = summary_forecast(job->model);
    struct part prefill = {"prefill", arguments->prefill, arguments->prefill,
                           .predicted_rate = forecast.prefill_rate};
    struct part decode = {"decode", arguments->decode, 1, .predicted_rate = forecast.decode_rate};
    tare_status status = compute(bench, 0, arguments->depth, arguments->depth, error);
    if (status == TARE_OK)
        status = measure(bench, &prefill, error);
    if (status == TARE_OK)
        status = measure(bench, &decode, error);
    if (status != TARE_OK)
        return status;

    if (arguments->json) {
        report_part(&job->report, &prefill, arguments->repeat);
        report_part(&job->report, &decode, arguments->repeat);
        report_members(&job->report, json_pack("{sI}", "depth", (json_int_t)arguments->depth));
    } else {
        printf("%-8s%8s%8s%12s%12s%12s%12s\n", "", "tokens", "depth", "tokens/s", "slowest",
               "fastest", "predicted");
        print_part(&prefill, arguments);
        print_part(&decode, arguments);
        if (arguments->sequences > 1)
            printf("The prediction is for one sequence.\n");
        if (forecast.default_device)
            printf("The prediction rests on default costs for %s.\n", forecast.default_device);
    }
    return TARE_OK;
}

tare_status command_bench(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    uint64_t count = arguments->depth + max_u64(arguments->prefill, arguments->decode);
    uint64_t all = min_u64(count * arguments->sequences, INT32_MAX);
    tare_status status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = job_plan(job, arguments->context ? arguments->context : all, 1, error);
    if (status == TARE_OK)
        status = job_accept_plan(job, all, error);
    if (status == TARE_OK)
        status = job_load(job, error);
    if (status != TARE_OK)
        return status;

    count += arguments->sequences;
    struct bench bench = {job, calloc(count, sizeof(tare_token)), {{.sequence = job->sequence}}};
    if (!bench.tokens)
        return fail_memory(error, "making the tokens to time");
    unsigned short seed[3] = {1, 2, 3};
    for (uint64_t i = 0; i < count; i++)
        bench.tokens[i] = nrand48(seed) % tare_model_describe(job->model)->logit_count;
    for (uint32_t i = 1; i < arguments->sequences && status == TARE_OK; i++)
        status = tare_sequence_copy(job->sequence, &bench.items[i].sequence, error);
    if (status == TARE_OK)
        status = measure_all(&bench, error);
    for (uint32_t i = 1; i < arguments->sequences; i++)
        tare_sequence_release(bench.items[i].sequence);
    free(bench.tokens);
    return status;
}
