/* What operators, subscripts and attributes do to objects. */
#ifndef TARE_MODELS_CHAT_JINJA_OPERATORS_H
#define TARE_MODELS_CHAT_JINJA_OPERATORS_H

#include "models/chat/jinja/object.h"

/* Any operator but `and` and `or`. */
struct object object_operate(struct work *work, enum operator_kind kind, struct object a,
                             struct object b);
/* `owner[key]` or `owner.key`; undefined if there is no such member. */
struct object object_member(struct work *work, struct object owner, struct object key,
                            bool is_attribute);
/* `bounds` are the start, the stop and the step, each an integer or none. */
struct object object_slice(struct work *work, struct object owner, const struct object bounds[3]);
/* Python's `len`. */
int64_t object_length(struct work *work, struct object object);

#endif
