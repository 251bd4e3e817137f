/* Streaming generation: prompts, stops and shifts, on top of a sequence. */
#include "models/generation/batch.h"
#include "models/tokenizer/tokenizer.h"
#include "support/error.h"
#include "support/numbers.h"

enum {
    KNOWN_FLAGS =
        TARE_REPLY_IGNORE_END | TARE_REPLY_SHIFT | TARE_REPLY_PARSE_CONTROL | TARE_REPLY_DRAFT
};

static bool contains(const tare_token *tokens, uint32_t count, tare_token token) {
    for (uint32_t i = 0; i < count; i++)
        if (tokens[i] == token)
            return true;
    return false;
}

/* ---- Shifting ---- */

/* How many of the first tokens a shift keeps. */
static uint32_t kept_tokens(const tare_sequence *sequence, uint32_t keep_tokens) {
    bool has_start =
        sequence->length && sequence->tokens[0] == sequence->model->vocabulary.start_token;
    return min_u64(max_u64(keep_tokens, has_start), sequence->length);
}

/* If `count` more tokens do not fit, keeps the first tokens and the newest half of the rest, or
 * less where that is what it takes. */
static void shift_to_fit(tare_sequence *sequence, uint32_t count) {
    uint32_t room = sequence_capacity(sequence) - count;
    if (sequence->length <= room)
        return;
    uint32_t first = kept_tokens(sequence, sequence->reply.keep_tokens);
    uint32_t rest = sequence->length - first;
    uint32_t dropped = rest - min_u64(rest / 2, room - first);
    sequence_remove(sequence, first, dropped);
    sequence->reply.dropped_tokens += dropped;
}

/* ---- Prompts ---- */

static tare_status read_options(const tare_sequence *sequence, const tare_reply_options *given,
                                tare_reply_options *options, tare_error *error) {
    tare_status status = options_read(options, sizeof *options, given, "tare_reply_options", error);
    if (status)
        return status;
    if (options->flags & ~(uint32_t)KNOWN_FLAGS)
        return fail(error, TARE_ERROR_UNSUPPORTED, "tare_reply_options has the unknown flags %#x",
                    options->flags & ~(uint32_t)KNOWN_FLAGS);
    if (options->stop_token_count > TARE_MAX_STOPS)
        return fail(error, TARE_ERROR_ARGUMENT, "there are %u stop tokens, over the limit of %d",
                    options->stop_token_count, TARE_MAX_STOPS);
    if (options->stop_token_count && !options->stop_tokens)
        return fail(error, TARE_ERROR_ARGUMENT, "the stop tokens are null");
    if (options->choice_count > TARE_MAX_CHOICES)
        return fail(error, TARE_ERROR_ARGUMENT, "%u choices are over the limit of %d",
                    options->choice_count, TARE_MAX_CHOICES);
    uint32_t context_tokens = sequence->model->info.sequence_tokens;
    if (options->flags & TARE_REPLY_SHIFT && (uint64_t)options->keep_tokens + 2 > context_tokens)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a shift that keeps %u tokens needs a context of 2 more, but this one holds %u",
                    options->keep_tokens, context_tokens);
    return text_stream_check(options->stop_strings, error);
}

static void begin_reply(tare_sequence *sequence, const tare_reply_options *options) {
    struct reply *reply = &sequence->reply;
    *reply = (struct reply){
        .flags = options->flags,
        .keep_tokens = options->keep_tokens,
        .tokens_left = options->max_tokens ? options->max_tokens : UINT64_MAX,
        .stop_token_count = options->stop_token_count,
        .choice_count = min_u64(options->choice_count, sequence->model->info.logit_count),
    };
    for (uint32_t i = 0; i < options->stop_token_count; i++)
        reply->stop_tokens[i] = options->stop_tokens[i];
    text_stream_begin(&sequence->stream, options->stop_strings);
}

/* Whether the reply's first word will be the first of the text, with the tokenizer's own space. */
static bool awaits_leading_space(const tare_sequence *sequence) {
    const tare_tokenizer *tokenizer = sequence->model->tokenizer;
    if (!tokenizer || !tokenizer_drops_leading_space(tokenizer))
        return false;
    for (uint32_t i = 0; i < sequence->length; i++)
        if (!tare_tokenizer_is_control(tokenizer, sequence->tokens[i]))
            return false;
    return true;
}

static tare_status prompt(tare_sequence *sequence, const tare_token *tokens, uint64_t token_count,
                          const tare_reply_options *options, tare_error *error) {
    if (!token_count && !sequence->length) {
        tokens = &sequence->model->vocabulary.start_token;
        token_count = 1;
        if (*tokens == TARE_NO_TOKEN)
            return fail(error, TARE_ERROR_ARGUMENT,
                        "the prompt is empty, and the model has no start token to begin from");
    }
    uint32_t kept = options->flags & TARE_REPLY_SHIFT ? kept_tokens(sequence, options->keep_tokens)
                                                      : sequence->length;
    tare_status status = sequence_check_tokens(sequence, tokens, token_count, kept, error);
    if (status)
        return status;
    begin_reply(sequence, options);
    shift_to_fit(sequence, (uint32_t)token_count);
    if (token_count || !sequence->logit_rows)
        status = sequence_extend(sequence, tokens, (uint32_t)token_count, 1, error);
    if (status)
        return status;
    sequence->reply.drops_space = awaits_leading_space(sequence);
    sequence->reply.state = REPLY_RUNNING;
    return TARE_OK;
}

tare_status tare_sequence_prompt_tokens(tare_sequence *sequence, const tare_token *tokens,
                                        uint64_t token_count, const tare_reply_options *options,
                                        tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    tare_reply_options read;
    tare_status status = read_options(sequence, options, &read, error);
    return status ? status : prompt(sequence, tokens, token_count, &read, error);
}

tare_status tare_sequence_prompt(tare_sequence *sequence, const char *text, uint64_t text_bytes,
                                 const tare_reply_options *options, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    const tare_tokenizer *tokenizer = sequence->model->tokenizer;
    if (!tokenizer)
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s has no tokenizer, so it cannot read text",
                    checkpoint_path(sequence->model->checkpoint));
    tare_reply_options read;
    tare_status status = read_options(sequence, options, &read, error);
    if (status)
        return status;
    uint32_t flags = (sequence->length ? 0 : TARE_ENCODE_ADD_SPECIAL) |
                     (read.flags & TARE_REPLY_PARSE_CONTROL ? TARE_ENCODE_PARSE_CONTROL : 0);
    tare_token *tokens;
    uint64_t token_count;
    status =
        tare_tokenizer_encode(tokenizer, text, text_bytes, flags, &tokens, &token_count, error);
    if (status)
        return status;
    status = prompt(sequence, tokens, token_count, &read, error);
    tare_tokenizer_free_tokens(tokenizer, tokens);
    return status;
}

/* ---- Pieces ---- */

static bool is_out_of_room(const tare_sequence *sequence) {
    /* A shift that left nothing would leave nothing to go on from. */
    return !tare_sequence_room(sequence) &&
           (!(sequence->reply.flags & TARE_REPLY_SHIFT) ||
            sequence->length <= max_u64(kept_tokens(sequence, sequence->reply.keep_tokens), 1));
}

static bool ends_reply(const tare_sequence *sequence, tare_token token) {
    const struct reply *reply = &sequence->reply;
    const tare_tokenizer_info *vocabulary = &sequence->model->vocabulary;
    return contains(reply->stop_tokens, reply->stop_token_count, token) ||
           (!(reply->flags & TARE_REPLY_IGNORE_END) &&
            contains(vocabulary->end_tokens, vocabulary->end_token_count, token));
}

/* Whether it has drawn a token, and will ask for the logits after it. */
static bool is_waiting(const tare_sequence *sequence) {
    return sequence->reply.state == REPLY_RUNNING && sequence->computed + 1 == sequence->length &&
           !sequence->is_cancelled;
}

/* One reading of the weights serves the other replies too or, if there are none, a draft. */
static tare_status compute_next(tare_sequence *sequence, tare_error *error) {
    tare_context *context = sequence->context;
    struct reply *reply = &sequence->reply;
    uint32_t rows = sequence->model->info.logit_rows, count = 0;
    context->members[count++] = (struct member){sequence, 1, .old_length = sequence->length};
    for (tare_sequence *other = NULL; count < rows && (other = context_next(context, other));)
        if (other != sequence && is_waiting(other))
            context->members[count++] = (struct member){other, 1, other->length, .is_rider = true};
    if (count == 1 && reply->flags & TARE_REPLY_DRAFT) {
        uint32_t room =
            min_u64(min_u64(rows, reply->tokens_left), tare_sequence_room(sequence)) - 1;
        sequence->drafted = draft_tokens(&reply->drafter, sequence->tokens, sequence->length, room);
    }
    return batch_compute(context, count, error);
}

static tare_status list_choices(tare_sequence *sequence, tare_token token, tare_piece *piece,
                                tare_error *error) {
    struct reply *reply = &sequence->reply;
    const float *logits = sequence->last_logits;
    tare_status status =
        sampler_top(&sequence->sampler, logits, reply->choices, reply->choice_count, error);
    tare_choice best = reply->choices[0];
    piece->log_probability = (logits[token] - logits[best.token]) + best.log_probability;
    piece->choice_count = reply->choice_count;
    piece->choices = reply->choices;
    return status;
}

static tare_status draw(tare_sequence *sequence, tare_piece *piece, tare_token *token,
                        tare_error *error) {
    shift_to_fit(sequence, 1);
    if (atomic_exchange(&sequence->is_cancelled, false))
        return TARE_ERROR_CANCELLED;
    tare_status status = sequence->logit_rows ? TARE_OK : compute_next(sequence, error);
    if (!status)
        status = tare_sequence_sample(sequence, sequence->logit_rows - 1, token, error);
    if (!status && sequence->reply.choice_count)
        status = list_choices(sequence, *token, piece, error);
    return status;
}

/* A token that was guessed is in the cache already, and so are the logits after it. */
static void accept(tare_sequence *sequence, tare_token token) {
    if (!sequence->drafted || sequence->tokens[sequence->length] != token) {
        sequence_append(sequence, &token, 1);
        return;
    }
    sequence->drafted--;
    sequence->computed = ++sequence->length;
    sequence->last_logits += sequence->context->logits->strides[0] / sizeof(float);
}

/* Fills in a piece's token, and its stop unless that is for its text to decide. */
static tare_status advance(tare_sequence *sequence, tare_piece *piece, tare_error *error) {
    if (is_out_of_room(sequence)) {
        piece->stop = TARE_STOP_CONTEXT;
        return TARE_OK;
    }
    tare_token token;
    tare_error cause;
    tare_status status = draw(sequence, piece, &token, &cause);
    if (status == TARE_ERROR_CANCELLED) {
        piece->stop = TARE_STOP_CANCELLED;
    } else if (status) {
        return fail(error, status, "%s", cause.message);
    } else if (ends_reply(sequence, token)) {
        piece->stop = TARE_STOP_END;
    } else {
        accept(sequence, token);
        piece->token = token;
        if (--sequence->reply.tokens_left == 0)
            piece->stop = TARE_STOP_LENGTH;
        else if (is_out_of_room(sequence))
            piece->stop = TARE_STOP_CONTEXT;
    }
    return TARE_OK;
}

static void write_text(tare_sequence *sequence, tare_piece *piece) {
    const tare_tokenizer *tokenizer = sequence->model->tokenizer;
    struct text text =
        tokenizer ? tokenizer_text(tokenizer, piece->token, 0, &sequence->reply.drops_space)
                  : text_of("");
    struct text_stream *stream = &sequence->stream;
    text_stream_push(stream, text.start, (uint32_t)text.bytes, piece->stop != TARE_STOP_NONE);
    piece->text = stream->text;
    piece->text_bytes = stream->text_bytes;
    if (stream->has_stopped)
        piece->stop = TARE_STOP_STRING;
}

tare_status tare_sequence_next(tare_sequence *sequence, const tare_piece **piece,
                               tare_error *error) {
    if (piece)
        *piece = NULL;
    if (!sequence || !piece)
        return fail_null(error, __func__);
    struct reply *reply = &sequence->reply;
    if (reply->state == REPLY_NONE)
        return fail(error, TARE_ERROR_STATE, "there is no reply to continue: give a prompt first");
    if (reply->state == REPLY_ENDED)
        return TARE_OK;
    reply->piece = (tare_piece){.struct_size = sizeof reply->piece, .token = TARE_NO_TOKEN};
    tare_status status = advance(sequence, &reply->piece, error);
    if (status)
        return status;
    write_text(sequence, &reply->piece);
    reply->piece.dropped_tokens = reply->dropped_tokens;
    reply->dropped_tokens = 0;
    if (reply->piece.stop)
        reply->state = REPLY_ENDED;
    *piece = &reply->piece;
    return TARE_OK;
}
