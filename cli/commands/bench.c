/* tare bench. Prefill and decode mean what pp and tg do in llama-bench: each starts from `depth`
 * tokens of context, computes the logits of the last token that it is given, and samples nothing.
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

static int compare_rates(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(const struct part *part, uint64_t repeat) {
    return (part->rates[(repeat - 1) / 2] + part->rates[repeat / 2]) / 2;
}

/* Computes `count` tokens after the first `depth`, `step` at a time. */
static tare_status compute(struct job *job, const tare_token *tokens, uint64_t count, uint64_t step,
                           tare_error *error) {
    uint64_t depth = job->arguments.depth;
    tare_status status = tare_sequence_rewind(job->sequence, depth, error);
    for (uint64_t done = 0; done < count && status == TARE_OK; done += step)
        status = tare_sequence_evaluate(job->sequence, tokens + depth + done, step, 1, error);
    return status;
}

static tare_status measure(struct job *job, const tare_token *tokens, struct part *part,
                           tare_error *error) {
    if (!part->token_count)
        return TARE_OK;
    /* One batch reads every weight and touches all the working memory. */
    uint64_t warm_up = min_u64(part->step_tokens, tare_model_describe(job->model)->batch_tokens);
    tare_status status = compute(job, tokens, warm_up, warm_up, error);
    for (uint64_t i = 0; i < job->arguments.repeat && status == TARE_OK; i++) {
        double started = console_seconds();
        status = compute(job, tokens, part->token_count, part->step_tokens, error);
        part->rates[i] = (double)part->token_count / (console_seconds() - started);
    }
    qsort(part->rates, job->arguments.repeat, sizeof *part->rates, compare_rates);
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

static tare_status measure_all(struct job *job, const tare_token *tokens, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    struct forecast forecast = summary_forecast(job->model);
    struct part prefill = {"prefill", arguments->prefill, arguments->prefill,
                           .predicted_rate = forecast.prefill_rate};
    struct part decode = {"decode", arguments->decode, 1, .predicted_rate = forecast.decode_rate};
    tare_status status = TARE_OK;
    if (arguments->depth)
        status = tare_sequence_evaluate(job->sequence, tokens, arguments->depth, 0, error);
    if (status == TARE_OK)
        status = measure(job, tokens, &prefill, error);
    if (status == TARE_OK)
        status = measure(job, tokens, &decode, error);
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
        if (forecast.default_device)
            printf("The prediction rests on default costs for %s.\n", forecast.default_device);
    }
    return TARE_OK;
}

tare_status command_bench(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    uint64_t count = arguments->depth + max_u64(arguments->prefill, arguments->decode);
    tare_status status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = job_plan(job, arguments->context ? arguments->context : count, 1, error);
    if (status == TARE_OK)
        status = job_accept_plan(job, count, error);
    if (status == TARE_OK)
        status = job_load(job, error);
    if (status != TARE_OK)
        return status;

    tare_token *tokens = calloc(count, sizeof *tokens);
    if (!tokens)
        return fail_memory(error, "making the tokens to time");
    unsigned short seed[3] = {1, 2, 3};
    for (uint64_t i = 0; i < count; i++)
        tokens[i] = nrand48(seed) % tare_model_describe(job->model)->logit_count;
    status = measure_all(job, tokens, error);
    free(tokens);
    return status;
}
