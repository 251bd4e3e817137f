#include "models/generation/draft.h"

#include "support/numbers.h"

enum { MIN_MATCH = 4, MAX_MATCH = 32, MAX_CAUTION = 12 };

/* The newest of the longest earlier repeats of the last tokens. Returns where it ends. */
static uint32_t find_repeat(const tare_token *tokens, uint32_t length, uint32_t *longest) {
    uint32_t found = 0;
    *longest = 0;
    for (uint32_t end = length - 1; end > 0 && *longest < MAX_MATCH; end--) {
        uint32_t count = 0;
        while (count < MAX_MATCH && count < end &&
               tokens[end - 1 - count] == tokens[length - 1 - count])
            count++;
        if (count > *longest) {
            *longest = count;
            found = end;
        }
    }
    return found;
}

/* A row more in a batch costs about a third of a step, so a guess pays if a third of it holds. */
static void judge(struct drafter *drafter, uint32_t length) {
    if (!drafter->count || length <= drafter->length)
        return;
    uint32_t held = length - drafter->length - 1;
    if (3 * held < drafter->count)
        drafter->caution = min_u64(drafter->caution + 2, MAX_CAUTION);
    else
        drafter->caution /= 2;
}

uint32_t draft_tokens(struct drafter *drafter, tare_token *tokens, uint32_t length, uint32_t room) {
    judge(drafter, length);
    uint32_t matched, from = find_repeat(tokens, length, &matched);
    uint32_t needed = MIN_MATCH + drafter->caution;
    /* A repeat is about as likely to go on for as long again as it has lasted. */
    drafter->count = matched < needed ? 0 : min_u64(room, matched - 1 - drafter->caution);
    drafter->length = length;
    /* A short period makes this read its own guesses. */
    for (uint32_t i = 0; i < drafter->count; i++)
        tokens[length + i] = tokens[from + i];
    return drafter->count;
}
