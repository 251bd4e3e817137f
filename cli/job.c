#include "cli/job.h"

#include "cli/commands/commands.h"
#include "cli/devices/setup.h"
#include "cli/hub/locate.h"
#include "cli/output/console.h"
#include "cli/plan/summary.h"
#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum {
    /* The executable, the C library, the other shared libraries and the main stack. */
    PROGRAM_BYTES = 4 << 20,
    /* A text up to this long is part of every plan. */
    INCLUDED_TEXT_BYTES = 256 << 10,
    DRAFT_ROWS = 16,
    /* At worst each byte is a token, which `score` holds with its log-probability. */
    BYTES_PER_TEXT_BYTE = sizeof(tare_token) + sizeof(float)
};

/* What the process holds beside the libraries' own memory. It is never measured, so that `plan` and
 * `run` agree to the byte. */
static uint64_t process_bytes(const struct job *job) {
    const struct arguments *arguments = &job->arguments;
    uint64_t collected = 0;
    /* Without a shift the context bounds the reply, and a default context is a short one. */
    if (arguments->json && arguments->max_tokens != NOT_GIVEN)
        collected =
            min_u64(arguments->max_tokens, arguments->shift ? UINT64_MAX : arguments->context);
    return PROGRAM_BYTES + max_u64(collected, COLLECTED_TOKENS) * sizeof(tare_token) +
           BYTES_PER_TEXT_BYTE * max_u64(job->input.bytes, INCLUDED_TEXT_BYTES);
}

static void log_message(void *context, tare_log_level level, const char *message) {
    struct job *job = context;
    size_t bytes = strlen(message) + 1;
    if (level == TARE_LOG_DEBUG && !job->arguments.verbose)
        return;
    if (job->holding_notices && !job->arguments.verbose &&
        bytes <= sizeof job->notices - job->notice_bytes) {
        memcpy(job->notices + job->notice_bytes, message, bytes);
        job->notice_bytes += bytes;
    } else {
        console_say("%s", message);
    }
}

static tare_status create_runtime(struct job *job, enum need need, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    tare_runtime_options options = {
        .flags = arguments->command->lists_devices ? TARE_RUNTIME_ALL_DEVICES : 0,
        .process_bytes = process_bytes(job),
        .log = log_message,
        .log_context = job,
    };
    return need == NEED_WEIGHTS ? setup_calibrated_runtime(arguments, options, &job->runtime, error)
                                : setup_runtime(arguments, options, &job->runtime, error);
}

tare_status job_start(struct job *job, enum need need, tare_error *error) {
    /* The runtime comes before the model, so that a wrong device or pool costs no download. */
    tare_status status = job->arguments.command->reads_lines
                             ? TARE_OK
                             : input_read(&job->arguments, &job->input, error);
    if (status == TARE_OK)
        status = create_runtime(job, need, error);
    if (status == TARE_OK && job->arguments.model)
        status = locate_model(job->arguments.model, need, &job->model_path, error);
    return status;
}

static void close_model(struct job *job) {
    if (job->tokens)
        tare_tokenizer_free_tokens(job->tokenizer, job->tokens);
    tare_tokenizer_release(job->tokenizer);
    tare_model_release(job->model);
    job->tokens = NULL;
    job->tokenizer = NULL;
    job->model = NULL;
}

tare_status job_plan(struct job *job, uint32_t context, uint32_t logit_rows, tare_error *error) {
    close_model(job);
    job->holding_notices = true;
    job->notice_bytes = 0;
    tare_model_options options = {
        .struct_size = sizeof options,
        .context_tokens = context,
        .batch_tokens = job->arguments.batch,
        .logit_rows =
            max_u64(job->arguments.draft ? DRAFT_ROWS : logit_rows, job->arguments.sequences),
        .sequence_count = job->arguments.sequences,
        .cache_type = job->arguments.cache,
        .flags =
            (job->arguments.trace ? TARE_MODEL_TRACED : 0) | job->arguments.command->model_flags,
        .pins = job->arguments.pins.items,
        .task = job->arguments.command->task,
        .weight_type = job->arguments.quantize,
    };
    tare_status status =
        tare_model_open(job->runtime, job->model_path.text, &options, &job->model, error);
    if (status != TARE_OK)
        return status;
    job->tokenizer = tare_model_tokenizer(job->model);
    tare_tokenizer_retain(job->tokenizer);
    return TARE_OK;
}

/* Tokenising a text that no context could hold would only take time and memory. */
static bool is_hopeless(const struct job *job) {
    enum { MAX_SHRINKAGE = 4 }; /* of a text's bytes, by normalisation */
    const tare_model_info *info = tare_model_describe(job->model);
    uint64_t context = max_u64(info->context_tokens, info->trained_context_tokens);
    uint64_t token_bytes = tare_tokenizer_describe(job->tokenizer)->max_token_bytes;
    return job->input.bytes > max_u64(INCLUDED_TEXT_BYTES, MAX_SHRINKAGE * token_bytes * context);
}

tare_status job_encode(struct job *job, uint32_t flags, tare_error *error) {
    if (!job->tokenizer)
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s has no tokenizer, so it cannot read text",
                    job->arguments.model);
    if (job->model && is_hopeless(job))
        return fail(error, TARE_ERROR_CONTEXT,
                    "the text of %s is far longer than the context of %" PRIu32 " tokens",
                    size_text(job->input.bytes).text,
                    tare_model_describe(job->model)->context_tokens);
    if (!job->arguments.literal)
        flags |= TARE_ENCODE_PARSE_CONTROL;
    return tare_tokenizer_encode(job->tokenizer, job->input.text, job->input.bytes, flags,
                                 &job->tokens, &job->token_count, error);
}

static tare_status refuse_length(const struct job *job, uint64_t token_count, tare_error *error) {
    const tare_model_info *info = tare_model_describe(job->model);
    return fail(error, TARE_ERROR_CONTEXT,
                "the text has %" PRIu64 " tokens, but the context holds %" PRIu32 "; %s %" PRIu32,
                token_count, info->context_tokens,
                token_count <= info->trained_context_tokens ? "--ctx can raise it up to"
                                                            : "the model's own is",
                info->trained_context_tokens);
}

tare_status job_accept_plan(struct job *job, uint64_t token_count, tare_error *error) {
    if (job->arguments.json) {
        tare_status status = summary_min_budgets(job->model, &job->min_budgets, error);
        if (status != TARE_OK)
            return status;
    }
    /* Loading refuses such a plan at once, and says what would fit. */
    if (!tare_plan_describe(tare_model_plan(job->model))->fits)
        return tare_model_load(job->model, NULL, error);

    job->holding_notices = false;
    for (size_t at = 0; at < job->notice_bytes; at += strlen(job->notices + at) + 1)
        console_say("%s", job->notices + at);
    if (token_count > tare_model_describe(job->model)->context_tokens)
        return refuse_length(job, token_count, error);
    return TARE_OK;
}

struct loading {
    struct job *job;
    struct progress progress;
};

static int32_t show_loading(void *context, uint64_t done, uint64_t total) {
    struct loading *loading = context;
    progress_show(&loading->progress, done, total);
    return loading->job->interrupted;
}

/* `estimated` is the plan from before the pipelines were measured. */
static void explain_settling(const struct job *job, const tare_plan *estimated) {
    const tare_ledger *now;
    for (uint32_t pool = 0; (now = tare_plan_ledger(tare_model_plan(job->model), pool)); pool++) {
        const tare_ledger *before = tare_plan_ledger(estimated, pool);
        uint64_t held = now->weights + now->state, planned = before->weights + before->state;
        if (pool && held < planned && now->total)
            console_say("the pipelines on %s take %s instead of the estimated %s, so %s of weights "
                        "and cache moved off it",
                        now->pool, size_text(now->pipelines).text,
                        size_text(before->pipelines).text, size_text(planned - held).text);
        else if (pool && held < planned)
            console_say("the pipelines on %s take more than the estimated %s, so all %s of weights "
                        "and cache moved off it",
                        now->pool, size_text(before->pipelines).text, size_text(planned).text);
        if (job->arguments.verbose && now->pipeline_count)
            console_say("pool %s holds %s, with %s for %s", now->pool, size_text(now->total).text,
                        size_text(now->pipelines).text,
                        ledger_meaning(now, &ledger_lines[PIPELINES_LINE]).text);
    }
}

tare_status job_load(struct job *job, tare_error *error) {
    free(job->input.text);
    job->input = (struct input){0};
#ifdef __GLIBC__
    /* What parsing and planning have freed must not stay resident beside the weights. */
    malloc_trim(0);
#endif
    struct loading loading = {job, progress_start("loading", 0)};
    tare_load_options options = {
        .struct_size = sizeof options, .progress = show_loading, .progress_context = &loading};
    const tare_plan *estimated = tare_model_plan(job->model);
    tare_status status = tare_model_load(job->model, &options, error);
    progress_finish(&loading.progress);
    if (status != TARE_OK)
        return status;
    explain_settling(job, estimated);
    if (tare_model_describe(job->model)->task == TARE_TASK_SPEAK)
        return tare_speaker_open(job->model, &job->speaker, error);
    if (tare_model_describe(job->model)->task != TARE_TASK_GENERATE)
        return TARE_OK;
    return tare_sequence_open(job->model, &job->sequence, error);
}

void job_report_plan(struct job *job) {
    if (job->min_budgets)
        summary_report(job->model, job->min_budgets, &job->report);
}

bool job_flush(struct job *job) {
    if ((fflush(stdout) != 0 || ferror(stdout)) && !job->write_errno)
        job->write_errno = errno ? errno : EIO;
    return !job->write_errno;
}

void job_close(struct job *job) {
    tare_sequence_release(job->sequence);
    tare_speaker_release(job->speaker);
    close_model(job);
    tare_runtime_release(job->runtime);
    free(job->min_budgets);
    free(job->input.text);
}
