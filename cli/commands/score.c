/* tare score. */
#include "cli/commands/commands.h"
#include "cli/output/escape.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Rows of logits are the largest thing that scoring holds. This many fill the kernels' tiles. */
enum { MAX_LOGIT_ROWS = 64 };

/* Whether the budget leaves the plan unfit for the text, where a smaller plan might not be. */
static bool is_cramped(const struct job *job) {
    const tare_model_info *info = tare_model_describe(job->model);
    uint64_t context = job->arguments.context;
    if (!tare_plan_describe(tare_model_plan(job->model))->fits)
        return true;
    return (!context || context == TARE_CONTEXT_MAX) && job->token_count > info->context_tokens &&
           job->token_count <= info->trained_context_tokens;
}

static tare_status plan_rows(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    uint64_t rows = MAX_LOGIT_ROWS;
    if (arguments->batch)
        rows = min_u64(rows, arguments->batch);
    if (arguments->context)
        rows = min_u64(rows, arguments->context);
    for (;; rows = divide_up(rows, 4)) {
        tare_status status = job_plan(job, arguments->context, rows, error);
        if (status == TARE_OK)
            status = job_encode(job, TARE_ENCODE_ADD_SPECIAL, error);
        if (status != TARE_OK || rows == 1 || !is_cramped(job))
            return status;
    }
}

static void print_table(const struct job *job, const float *log_probabilities, double perplexity) {
    puts("   token     logprob  text");
    for (uint64_t i = 0; i < job->token_count; i++) {
        printf("%8" PRId32, job->tokens[i]);
        if (i)
            printf("%12.5f  \"", log_probabilities[i - 1]);
        else
            printf("%12s  \"", "");
        uint32_t bytes;
        const char *text = tare_tokenizer_bytes(job->tokenizer, job->tokens[i], &bytes);
        escape_bytes(stdout, ESCAPE_JSON, text, bytes);
        puts("\"");
    }
    printf("perplexity %.4f\n", perplexity);
}

static void print_scores(struct job *job, const float *log_probabilities) {
    uint64_t count = job->token_count - 1;
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += log_probabilities[i];
    double perplexity = exp(-sum / (double)count);
    if (!job->arguments.json) {
        print_table(job, log_probabilities, perplexity);
        return;
    }
    report_tokens(&job->report, "tokens", job->tokens, job->token_count);
    report_floats(&job->report, "logprobs", log_probabilities, count);
    /* JSON has no infinity; json_real gives null for it. */
    report_members(&job->report, json_pack("{so?}", "perplexity", json_real(perplexity)));
}

tare_status command_score(struct job *job, tare_error *error) {
    tare_status status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = plan_rows(job, error);
    if (status == TARE_OK && job->token_count < 2)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "scoring takes at least 2 tokens, and the text has %" PRIu64, job->token_count);
    if (status == TARE_OK)
        status = job_accept_plan(job, job->token_count, error);
    if (status != TARE_OK)
        return status;

    float *log_probabilities = calloc(job->token_count, sizeof *log_probabilities);
    if (!log_probabilities)
        return fail_memory(error, "making room for the scores");
    status = job_load(job, error);
    if (status == TARE_OK)
        status = tare_sequence_score(job->sequence, job->tokens, job->token_count,
                                     log_probabilities, error);
    if (status == TARE_OK)
        print_scores(job, log_probabilities);
    free(log_probabilities);
    return status;
}
