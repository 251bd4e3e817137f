/* Cuts a template into lexemes, one at a time. White space around tags goes as transformers sets
 * Jinja up, with trim_blocks and lstrip_blocks. A scanner can be copied to look ahead. */
#ifndef TARE_MODELS_CHAT_JINJA_SCAN_H
#define TARE_MODELS_CHAT_JINJA_SCAN_H

#include "models/chat/jinja/work.h"

enum lexeme {
    LEXEME_END, /* of the source, and after a failure */
    LEXEME_TEXT,
    LEXEME_NAME,
    LEXEME_NUMBER,
    LEXEME_STRING, /* with its quotes and escapes */
    LEXEME_SYMBOL  /* also "{{", "}}", "{%" and "%}", without any sign for white space */
};

struct scanner {
    struct work *work;
    struct text source; /* UTF-8, with a zero byte after it and none within */
    size_t offset;
    uint32_t line; /* at `offset` */
    bool is_in_tag;
    uint32_t open_braces;
    enum lexeme lexeme;
    struct text text;
};

/* A copy of a template as Jinja reads it: every line ends in LF, but the last in nothing. */
struct text scan_prepare(struct work *work, const char *source);
void scan_next(struct scanner *scanner);
/* What the current string stands for. */
struct text scan_string(const struct scanner *scanner);

#endif
