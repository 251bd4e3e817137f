/* Runs a template. It can reach nothing but its variables and the time that it is given. */
#ifndef TARE_MODELS_CHAT_JINJA_RENDER_H
#define TARE_MODELS_CHAT_JINJA_RENDER_H

#include "models/chat/jinja/builtins.h"

/* Variables in all scopes, with the arguments of the calls in progress. */
enum { MAX_BINDINGS = 512 };

struct renderer {
    struct work *work;
    const struct tm *now;
    struct object output; /* a string */

    /* A stack. A name is looked for in the present macro's frame, then among the globals. */
    struct binding *bindings;
    uint32_t count;
    uint32_t global_count;
    uint32_t frame;
    uint32_t scope; /* where the innermost begins; 0 for the global one, which is never empty */
};

/* `output_bytes` is a guess that saves copying. */
struct renderer render_begin(struct work *work, const struct tm *now, uint64_t output_bytes);
/* Sets a variable of the innermost scope. The name is borrowed. */
void render_set(struct renderer *renderer, struct text name, struct object value);
void render_block(struct renderer *renderer, const struct node *block);

#endif
