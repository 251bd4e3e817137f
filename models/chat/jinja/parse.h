/* A template as a tree, which never changes once it is made. */
#ifndef TARE_MODELS_CHAT_JINJA_PARSE_H
#define TARE_MODELS_CHAT_JINJA_PARSE_H

#include "models/chat/jinja/work.h"

/* Each comment lists a node's children; `?` marks one that may be absent. */
enum node_kind {
    NODE_BLOCK, /* statements, and expressions to print */
    NODE_IF,    /* condition, block, condition, block, ..., block? */
    NODE_FOR,   /* target, items, condition, block, block for no items? */
    NODE_SET,   /* target, value */
    NODE_MACRO, /* named; a list of parameters, block */
    NODE_BREAK,
    NODE_CONTINUE,

    NODE_NONE,
    NODE_BOOLEAN,
    NODE_INTEGER,
    NODE_STRING,
    NODE_NUMBER,    /* one that is not a decimal integer, and is refused if it is reached */
    NODE_NAME,      /* as a macro's parameter: default? */
    NODE_LIST,      /* items */
    NODE_TUPLE,     /* items */
    NODE_DICT,      /* key, value, key, value, ... */
    NODE_CAPTURE,   /* a block, whose output is the value */
    NODE_CHAIN,     /* operands of one precedence, each after the first with its operator */
    NODE_NOT,       /* operand */
    NODE_CHOICE,    /* value, condition, other value? */
    NODE_ATTRIBUTE, /* named; owner */
    NODE_ITEM,      /* owner, key */
    NODE_SLICE,     /* owner, start, stop, step */
    NODE_FUNCTION,  /* named; arguments */
    NODE_METHOD,    /* named; subject, arguments */
    NODE_FILTER,    /* the same */
    NODE_TEST       /* the same */
};

/* From the loosest to the tightest. */
enum operator_kind {
    OPERATOR_OR,
    OPERATOR_AND,
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_AT_MOST,
    OPERATOR_GREATER,
    OPERATOR_AT_LEAST,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_JOIN,
    OPERATOR_MULTIPLY,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_DIVIDE,
    OPERATOR_POWER,
    OPERATOR_COUNT
};

struct node {
    enum node_kind kind;
    uint32_t line;
    enum operator_kind joined_by; /* in a chain */
    int64_t integer;
    struct text text;    /* a string, or a name */
    struct text keyword; /* of an argument; empty if it goes by position */
    struct node *first;
    struct node *next;
};

const char *operator_spelling(enum operator_kind kind);

/* Both give a block, in the work's region. Variables are "name=value", with commas between. */
const struct node *parse_template(struct work *work, const char *source);
const struct node *parse_variables(struct work *work, const char *source);

#endif
