/* Guessing the next tokens from an earlier place where the text ended as it does now. A guess only
 * decides what is computed ahead: each token is still drawn from the model's own logits. */
#ifndef TARE_MODELS_GENERATION_DRAFT_H
#define TARE_MODELS_GENERATION_DRAFT_H

#include <tare/models.h>

/* Zeroed at the start of a reply. */
struct drafter {
    uint32_t length;  /* of the sequence when it last guessed */
    uint32_t count;   /* of that guess; 0 once it has been judged */
    uint32_t caution; /* how much longer a match must be, since guesses went wrong */
};

/* Writes at most `room` guesses after the tokens, and returns how many. It is called whenever the
 * model has to run, which tells it how far its last guess held. */
uint32_t draft_tokens(struct drafter *drafter, tare_token *tokens, uint32_t length, uint32_t room);

#endif
