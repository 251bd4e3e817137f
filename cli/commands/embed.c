/* tare embed. Lines are read, embedded and printed a batch at a time. */
#include "cli/commands/commands.h"
#include "cli/lines.h"
#include "cli/output/console.h"
#include "support/error.h"
#include "support/numbers.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tare/embed.h>

/* With the longest line, this is within what every plan leaves for a text. */
enum { VECTOR_BYTES = 512 << 10 };

struct embedding {
    struct job *job;
    struct lines *lines;
    tare_embedder *embedder;
    uint32_t width;

    /* The lines that wait for their batch to fill. */
    uint32_t text_count, text_room;
    uint32_t token_count, token_room;
    tare_token *tokens; /* with room for one more text past `token_room` */
    uint32_t *token_counts;
    float *vectors;

    uint64_t printed_count;
    uint64_t cut_count, first_cut;
};

static tare_status open_embedder(struct embedding *embedding, tare_error *error) {
    struct job *job = embedding->job;
    const struct arguments *arguments = &job->arguments;
    tare_embedder_options options = {
        .struct_size = sizeof options,
        .flags = (arguments->truncate ? TARE_EMBED_TRUNCATE : 0) |
                 (arguments->literal ? 0 : TARE_EMBED_PARSE_CONTROL),
        .pooling = arguments->pooling,
        .scaling = arguments->scaling,
    };
    tare_status status = tare_embedder_open(job->model, &options, &embedding->embedder, error);
    if (status != TARE_OK)
        return status;
    const tare_model_info *info = tare_model_describe(job->model);
    embedding->width = info->width;
    embedding->token_room = info->batch_tokens;
    embedding->text_room = max_u64(VECTOR_BYTES / sizeof(float) / (info->width + 1), 1);
    embedding->tokens =
        calloc((size_t)info->batch_tokens + info->context_tokens, sizeof(tare_token));
    embedding->token_counts = calloc(embedding->text_room, sizeof(uint32_t));
    embedding->vectors = calloc((size_t)embedding->text_room * info->width, sizeof(float));
    if (!embedding->tokens || !embedding->token_counts || !embedding->vectors)
        return fail_memory(error, "making room for the vectors");
    return TARE_OK;
}

static void print_vector(struct embedding *embedding, const float *vector) {
    bool is_json = embedding->job->arguments.json;
    if (is_json)
        fputs(embedding->printed_count ? ",\n[" : "\n[", stdout);
    for (uint32_t i = 0; i < embedding->width; i++)
        printf("%s%.*g", !i ? "" : is_json ? ", " : " ", FLT_DECIMAL_DIG, vector[i]);
    putchar(is_json ? ']' : '\n');
    embedding->printed_count++;
}

static tare_status print_waiting(struct embedding *embedding, tare_error *error) {
    tare_status status =
        tare_embedder_embed_tokens(embedding->embedder, embedding->tokens, embedding->token_counts,
                                   embedding->text_count, embedding->vectors, error);
    for (size_t text = 0; status == TARE_OK && text < embedding->text_count; text++)
        print_vector(embedding, embedding->vectors + text * embedding->width);
    embedding->text_count = embedding->token_count = 0;
    job_flush(embedding->job);
    return status;
}

static void explain_length(const struct embedding *embedding, tare_error *error) {
    const tare_model_info *info = tare_model_describe(embedding->job->model);
    tare_error cause = *error;
    char more[48] = "";
    if (info->context_tokens < info->trained_context_tokens)
        snprintf(more, sizeof more, ", and --ctx allows up to %" PRIu32,
                 info->trained_context_tokens);
    error_set(error, cause.status, "%s; --truncate embeds its beginning%s", cause.message, more);
}

static tare_status tokenize(struct embedding *embedding, const struct line *line,
                            tare_token *tokens, uint32_t *count, tare_error *error) {
    uint32_t is_cut;
    tare_status status = tare_embedder_tokenize(embedding->embedder, line->text, line->bytes,
                                                tokens, count, &is_cut, error);
    if (status == TARE_OK && line->is_cut && !embedding->job->arguments.truncate)
        status = fail(error, TARE_ERROR_CONTEXT, "the text is longer than the limit of %s",
                      size_text(MAX_LINE_BYTES).text);
    if (status == TARE_ERROR_CONTEXT)
        explain_length(embedding, error);
    if (status != TARE_OK)
        error_prefix(error, "line %" PRIu64, line->number);
    else if ((is_cut || line->is_cut) && !embedding->cut_count++)
        embedding->first_cut = line->number;
    return status;
}

static tare_status add_line(struct embedding *embedding, const struct line *line,
                            tare_error *error) {
    tare_token *tokens = embedding->tokens + embedding->token_count;
    uint32_t count;
    tare_status status = tokenize(embedding, line, tokens, &count, error);
    if (status == TARE_OK && (count > embedding->token_room - embedding->token_count ||
                              embedding->text_count == embedding->text_room)) {
        status = print_waiting(embedding, error);
        memmove(embedding->tokens, tokens, count * sizeof *tokens);
    }
    if (status == TARE_OK) {
        embedding->token_counts[embedding->text_count++] = count;
        embedding->token_count += count;
    }
    return status;
}

static tare_status embed_lines(struct embedding *embedding, tare_error *error) {
    tare_status status = TARE_OK;
    while (status == TARE_OK && !embedding->job->write_errno) {
        /* Whoever writes the lines may be waiting for the vectors. */
        if (lines_would_wait(embedding->lines))
            status = print_waiting(embedding, error);
        struct line line;
        if (status == TARE_OK)
            status = lines_next(embedding->lines, &line, error);
        if (status != TARE_OK || !line.text)
            break;
        status = add_line(embedding, &line, error);
    }
    /* The lines before a bad one are printed too. */
    tare_status last = print_waiting(embedding, status == TARE_OK ? error : NULL);
    return status == TARE_OK ? last : status;
}

static tare_status print_all(struct embedding *embedding, tare_error *error) {
    struct job *job = embedding->job;
    if (job->arguments.json)
        report_begin_array(&job->report, "embeddings");
    tare_status status = embed_lines(embedding, error);
    if (job->arguments.json) {
        putchar(']');
        report_members(&job->report,
                       json_pack("{sI}", "truncated", (json_int_t)embedding->cut_count));
    }
    if (embedding->cut_count)
        console_say("truncated %" PRIu64 " of %" PRIu64 " lines to %" PRIu32
                    " tokens, first line %" PRIu64,
                    embedding->cut_count, embedding->printed_count,
                    tare_embedder_describe(embedding->embedder)->max_tokens, embedding->first_cut);
    return status;
}

tare_status command_embed(struct job *job, tare_error *error) {
    struct embedding embedding = {.job = job};
    tare_status status = lines_open(&job->arguments, &embedding.lines, error);
    if (status == TARE_OK)
        status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = job_plan(job, job->arguments.context, 1, error);
    if (status == TARE_OK)
        status = job_accept_plan(job, 0, error);
    if (status == TARE_OK)
        status = job_load(job, error);
    if (status == TARE_OK)
        status = open_embedder(&embedding, error);
    if (status == TARE_OK)
        status = print_all(&embedding, error);
    free(embedding.tokens);
    free(embedding.token_counts);
    free(embedding.vectors);
    tare_embedder_release(embedding.embedder);
    lines_close(embedding.lines);
    return status;
}
