/* tare tokenize. */
#include "cli/commands/commands.h"

#include <inttypes.h>

tare_status command_tokenize(struct job *job, tare_error *error) {
    tare_status status = job_start(job, NEED_TOKENIZER, error);
    if (status == TARE_OK)
        status = tare_tokenizer_open(job->runtime, job->model_path.text, &job->tokenizer, error);
    if (status == TARE_OK)
        status = job_encode(job, 0, error);
    if (status != TARE_OK)
        return status;

    if (job->arguments.json) {
        report_tokens(&job->report, "tokens", job->tokens, job->token_count);
        return TARE_OK;
    }
    for (uint64_t i = 0; i < job->token_count; i++)
        printf("%s%" PRId32, i ? " " : "", job->tokens[i]);
    putchar('\n');
    return TARE_OK;
}
