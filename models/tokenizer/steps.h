/* What happens to text before merging, as a list of steps. Normalisers and pre-tokenizers of every
 * format come down to the kinds here. */
#ifndef TARE_MODELS_TOKENIZER_STEPS_H
#define TARE_MODELS_TOKENIZER_STEPS_H

#include "models/tokenizer/characters.h"
#include "models/tokenizer/charmap.h"
#include "models/tokenizer/pattern.h"

enum { MAX_STEPS = 16, MAX_STEP_TEXT_BYTES = 16 };

enum step_kind {
    STEP_NORMALIZE,
    STEP_REPLACE, /* each `from` becomes `to` */
    STEP_SQUEEZE, /* each run of two or more spaces becomes `to` */
    STEP_STRIP,   /* takes white space off the ends */
    STEP_CHARMAP,
    STEP_PREFIX, /* puts `to` in front */
    STEP_MAP,    /* changes single characters */
    STEP_SPLIT,  /* the later steps work on each part */
    STEP_WORDS   /* splits as text_take_word does */
};

enum prefix_rule { PREFIX_ALWAYS, PREFIX_IF_MISSING, PREFIX_IF_MISSING_AT_START };

/* Where a part of a text begins. */
enum onset {
    ONSET_START, /* with the whole */
    ONSET_LATER, /* after an added token, or where a step has split it */
    ONSET_JOINED /* at a cut that must add nothing to the text */
};

/* What becomes of a match. */
enum split_rule {
    SPLIT_ISOLATED,
    SPLIT_REMOVED,
    SPLIT_WITH_PREVIOUS,
    SPLIT_WITH_NEXT,
    SPLIT_CONTIGUOUS /* joins the matches beside it */
};

struct step {
    enum step_kind kind;
    enum normal_form form;
    uint32_t maps;
    bool strips_left, strips_right;
    struct charmap *charmap;
    char from[MAX_STEP_TEXT_BYTES + 1];
    char to[MAX_STEP_TEXT_BYTES + 1];
    enum prefix_rule prefix_rule;
    struct pattern *pattern;
    enum split_rule split_rule;
    bool is_inverted; /* what lies between the matches counts as the matches */
};

struct steps {
    const tare_allocator *allocator;
    struct step list[MAX_STEPS];
    uint32_t count;
    uint32_t normalizer_count; /* the first ones, which never split */
};

void steps_free(struct steps *steps);

tare_status steps_add_form(struct steps *steps, enum normal_form form, tare_error *error);
tare_status steps_add_replace(struct steps *steps, struct text from, struct text to,
                              tare_error *error);
tare_status steps_add_squeeze(struct steps *steps, struct text to, tare_error *error);
tare_status steps_add_strip(struct steps *steps, bool left, bool right, tare_error *error);
tare_status steps_add_charmap(struct steps *steps, struct text base64, tare_error *error);
tare_status steps_add_prefix(struct steps *steps, struct text prefix, enum prefix_rule rule,
                             tare_error *error);
tare_status steps_add_map(struct steps *steps, uint32_t maps, tare_error *error);
tare_status steps_add_words(struct steps *steps, tare_error *error);

struct split {
    struct text pattern;
    uint32_t flags; /* for pattern_compile */
    bool is_inverted;
    enum split_rule rule;
};
tare_status steps_add_split(struct steps *steps, const struct split *split, tare_error *error);

/* Runs a step that does not split, on text that is not empty. `*text` stays where it is, or moves
 * to the buffer. False if memory was refused. */
bool step_rewrite(const struct step *step, enum onset onset, struct text_buffer *buffer,
                  struct text *text);
/* Runs the normalisers in the same way, each with a buffer of its own. */
bool steps_normalize(const struct steps *steps, enum onset onset,
                     struct text_buffer buffers[MAX_STEPS], struct text *text);
void steps_free_buffers(struct text_buffer buffers[MAX_STEPS]);
void steps_start_buffers(struct text_buffer buffers[MAX_STEPS], const tare_allocator *allocator);

/* At most how many times longer they make a text. */
uint64_t steps_growth(const struct steps *steps);
bool steps_add_leading_space(const struct steps *steps);

#endif
