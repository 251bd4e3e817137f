/* Ways of cutting text into words that a file only names. The names are those of GGUF. */
#ifndef TARE_MODELS_TOKENIZER_PRESETS_H
#define TARE_MODELS_TOKENIZER_PRESETS_H

#include "models/tokenizer/steps.h"

#define PATTERN_GPT2                                                                               \
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
/* \p{N}, in a form that lets the search pass over ASCII without trying a match at each byte. */
#define PATTERN_DIGIT "[0-9\\x{80}-\\x{10FFFF}](?<=\\p{N})"

enum {
    PRESET_NFC = 1,
    PRESET_WHOLE_WORDS = 2,
    PRESET_ADDS_START = 4 /* unless the file says otherwise */
};

struct preset {
    const char *names[9];
    uint32_t flags;
    const char *patterns[5]; /* each cuts the parts that the one before left */
};

/* Null for an unknown name. */
const struct preset *preset_find(const char *name);
/* Whether some preset has this pattern. Those all take linear time. */
bool preset_has_pattern(struct text pattern);
tare_status preset_add_steps(const struct preset *preset, struct steps *steps, tare_error *error);

#endif
