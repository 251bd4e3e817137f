/* The functions, methods, filters and tests that a template can call. */
#ifndef TARE_MODELS_CHAT_JINJA_BUILTINS_H
#define TARE_MODELS_CHAT_JINJA_BUILTINS_H

#include "models/chat/jinja/operators.h"

#include <time.h>

/* A variable, or an argument, whose name is empty if it goes by position. */
struct binding {
    struct text name;
    struct object value;
};

struct call {
    struct work *work;
    const struct tm *now;
    enum node_kind kind; /* NODE_FUNCTION, NODE_METHOD, NODE_FILTER or NODE_TEST */
    struct text name;
    struct object subject; /* unless it is a function */
    const struct binding *arguments;
    uint32_t count;
};

bool builtin_is_function(struct text name);
struct object builtin_call(const struct call *call);

/* ---- For the files that implement them ---- */

enum { MAX_PARAMETERS = 3 };

struct builtin {
    const char *name;
    /* `given` has a value for each parameter: none if the call leaves it out. */
    struct object (*perform)(const struct call *call, const struct object *given, int variant);
    const char *parameters[MAX_PARAMETERS]; /* or "*" for a function that reads `call` itself */
    int variant;
};

/* Each is ended by a row without a name. A string filter's subject is made a string first. */
extern const struct builtin STRING_METHODS[], STRING_FILTERS[], DICT_METHODS[], ITEM_FILTERS[];

struct object builtin_to_json(const struct call *call, const struct object *given, int variant);

#endif
