/* A sequence: its tokens, of which its context's caches hold the first `computed`.
 *
 * The caches may lag behind the tokens. A reply appends each token as it is drawn and computes it
 * only when the next is asked for, and a shift just moves tokens; whatever computes next catches
 * up. So a cancelled computation never loses a token that was there before it. */
#ifndef TARE_MODELS_GENERATION_SEQUENCE_H
#define TARE_MODELS_GENERATION_SEQUENCE_H

#include "models/generation/draft.h"
#include "models/generation/sampler.h"
#include "models/model.h"
#include "models/tokenizer/text_stream.h"

struct reply {
    enum { REPLY_NONE, REPLY_RUNNING, REPLY_ENDED } state;
    uint32_t flags;
    uint32_t keep_tokens;
    uint64_t tokens_left;
    uint32_t stop_token_count;
    tare_token stop_tokens[TARE_MAX_STOPS];
    uint32_t dropped_tokens; /* since the last piece */
    bool drops_space;        /* from the start of the next text */
    struct drafter drafter;
    uint32_t choice_count;
    tare_choice choices[TARE_MAX_CHOICES];
    tare_piece piece;
};

struct tare_sequence {
    struct references references;
    tare_context *context;
    tare_model *model;
    atomic_bool is_open;
    atomic_bool is_cancelled;
    atomic_bool is_computing; /* at its own request */
    bool is_in_batch;         /* then it keeps its slots, even if another thread releases it */

    tare_token *tokens;
    uint32_t length;
    uint32_t computed;
    uint32_t first_slot; /* of its run of the caches' rows; meaningless while none is computed */
    /* Guesses that follow `length` in `tokens`. Once they are computed, the caches hold them too,
     * and their logits follow the last row. */
    uint32_t drafted;

    uint32_t logit_rows; /* they follow the last tokens; 0 unless all are computed */
    const float *last_logits;
    float *kept_logits; /* where that row goes when others compute, and the rest are lost */

    tare_progress_function progress;
    void *progress_context;
    struct sampler sampler;
    struct reply reply;
    struct text_stream stream;
};

/* How many tokens it can hold beside the other sequences of its context. */
uint32_t sequence_capacity(const tare_sequence *sequence);
/* Whether the model has each token, and there is room for them after `kept` others. */
tare_status sequence_check_tokens(const tare_sequence *sequence, const tare_token *tokens,
                                  uint64_t token_count, uint32_t kept, tare_error *error);
/* Appends tokens that were checked, without computing them. */
void sequence_append(tare_sequence *sequence, const tare_token *tokens, uint32_t token_count);
/* Removes `count` tokens from `first` on. Those after them must be computed again. */
void sequence_remove(tare_sequence *sequence, uint32_t first, uint32_t count);
/* Appends tokens that were checked, and computes all that the cache lacks, with logits for the last
 * `logit_rows` of the sequence. On failure, the new tokens that were not computed are taken back.
 */
tare_status sequence_extend(tare_sequence *sequence, const tare_token *tokens, uint32_t token_count,
                            uint32_t logit_rows, tare_error *error);

#endif
