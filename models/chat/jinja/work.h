/* What parsing and rendering a template share: their limits, and their first failure.
 *
 * A failure is sticky. Whatever is called after it returns at once, with a harmless result, so only
 * loops and the users of new memory have to check. */
#ifndef TARE_MODELS_CHAT_JINJA_WORK_H
#define TARE_MODELS_CHAT_JINJA_WORK_H

#include "models/tokenizer/text.h"
#include "support/error.h"

enum {
    MAX_DEPTH = 100,     /* of nested tags, expressions, calls and values */
    BYTES_PER_STEP = 16, /* that are copied, compared or searched */
};

struct work {
    struct region region;
    uint64_t max_bytes;
    uint64_t max_steps;
    uint64_t steps;
    uint32_t depth;
    uint32_t line; /* of the template, for messages */
    tare_status status;
    tare_error *error;
};

void work_fail(struct work *work, tare_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Refuses a part of Jinja that is not implemented: "the filter", "wordwrap". */
void work_lacks(struct work *work, const char *what, struct text name);

/* Each of these gives false or null once the work has failed. */
bool work_spend(struct work *work, uint64_t steps);
void *work_allocate(struct work *work, uint64_t count, uint64_t item_bytes);
/* If it succeeds, work_leave must follow. */
bool work_enter(struct work *work);

static inline void work_leave(struct work *work) {
    work->depth--;
}

static inline bool text_is(struct text text, const char *word) {
    return text_equals(text, text_of(word));
}

/* White space as Python has it, which includes four of ASCII's separators. */
static inline bool is_blank(int32_t character) {
    return (character >= 0x1C && character <= 0x1F) || character_is_space(character);
}

/* Where the white space that begins at `offset` ends, and where that at the text's end begins. */
size_t blank_end(struct text text, size_t offset);
size_t blank_tail(struct text text);

#endif
