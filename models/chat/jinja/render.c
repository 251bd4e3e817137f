#include "models/chat/jinja/render.h"

enum flow { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE };

static struct object evaluate(struct renderer *renderer, const struct node *node);
static enum flow execute(struct renderer *renderer, const struct node *node);

/* ---- Variables ---- */

static void push(struct renderer *renderer, struct text name, struct object value) {
    if (renderer->count == MAX_BINDINGS)
        work_fail(renderer->work, TARE_ERROR_FORMAT, "has more than the limit of %d variables",
                  MAX_BINDINGS);
    if (!renderer->work->status)
        renderer->bindings[renderer->count++] = (struct binding){name, value};
}

static struct binding *find_between(const struct renderer *renderer, uint32_t begin, uint32_t end,
                                    struct text name) {
    enum { NAMES_PER_STEP = 8 };
    uint64_t steps = (end - begin) * (1 + name.bytes / BYTES_PER_STEP / NAMES_PER_STEP);
    work_spend(renderer->work, steps / NAMES_PER_STEP);
    for (uint32_t i = end; i > begin; i--)
        if (renderer->bindings[i - 1].name.bytes == name.bytes &&
            text_equals(renderer->bindings[i - 1].name, name))
            return &renderer->bindings[i - 1];
    return NULL;
}

static struct object look_up(const struct renderer *renderer, struct text name) {
    const struct binding *found = find_between(renderer, renderer->frame, renderer->count, name);
    if (!found && renderer->frame)
        found = find_between(renderer, 0, renderer->global_count, name);
    if (found)
        return found->value;
    return builtin_is_function(name) ? (struct object){.kind = OBJECT_FUNCTION}
                                     : make_undefined(name);
}

void render_set(struct renderer *renderer, struct text name, struct object value) {
    struct binding *found = find_between(renderer, renderer->scope, renderer->count, name);
    if (found)
        found->value = value;
    else
        push(renderer, name, value);
    if (!renderer->scope)
        renderer->global_count = renderer->count;
}

/* Gives the outer scope, for leave_scope. */
static uint32_t enter_scope(struct renderer *renderer) {
    uint32_t outer = renderer->scope;
    renderer->scope = renderer->count;
    return outer;
}

static void leave_scope(struct renderer *renderer, uint32_t outer) {
    renderer->count = renderer->scope;
    renderer->scope = outer;
}

static uint32_t count_children(const struct node *node) {
    uint32_t count = 0;
    for (const struct node *child = node->first; child; child = child->next)
        count++;
    return count;
}

static void set_attribute(struct work *work, struct object holder, struct text name,
                          struct object value) {
    if (holder.kind != OBJECT_NAMESPACE) {
        object_fail(work, "set an attribute of", holder);
        return;
    }
    struct object *dict = holder.items;
    if (!dict_find(work, *dict, make_string(name))) {
        struct object grown = make_collection(work, OBJECT_DICT, dict->count + 1);
        if (!grown.items)
            return;
        dict->items = memcpy(grown.items, dict->items, 2 * sizeof *dict->items * dict->count);
    }
    dict_put(work, dict, make_string(name), value);
}

static void assign(struct renderer *renderer, const struct node *target, struct object value) {
    struct work *work = renderer->work;
    if (target->kind == NODE_NAME) {
        render_set(renderer, target->text, value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        set_attribute(work, evaluate(renderer, target->first), target->text, value);
    } else {
        struct object list = object_to_list(work, value);
        if (list.count != count_children(target))
            work_fail(work, TARE_ERROR_FORMAT, "cannot unpack %u values into %u", list.count,
                      count_children(target));
        for (const struct node *part = target->first; part && work_spend(work, 1);
             part = part->next)
            assign(renderer, part, *list.items++);
    }
}

/* ---- Calls ---- */

/* Runs a block in a scope of its own, and gives what it printed. */
static struct object capture(struct renderer *renderer, const struct node *block) {
    struct object output = renderer->output;
    renderer->output = make_word("");
    uint32_t outer = enter_scope(renderer);
    execute(renderer, block);
    leave_scope(renderer, outer);
    struct object captured = renderer->output;
    renderer->output = output;
    return captured;
}

/* Names the arguments, which begin the macro's frame, and adds the parameters that they lack. */
static void bind_parameters(struct renderer *renderer, const struct node *macro) {
    uint32_t end = renderer->count;
    uint32_t taken = 0;
    uint32_t position = renderer->frame;
    for (const struct node *parameter = macro->first->first;
         parameter && work_spend(renderer->work, 1); parameter = parameter->next) {
        if (position < end && !renderer->bindings[position].name.bytes)
            renderer->bindings[position++].name = parameter->text;
        if (find_between(renderer, renderer->frame, end, parameter->text))
            taken++;
        else
            push(renderer, parameter->text,
                 parameter->first ? evaluate(renderer, parameter->first)
                                  : make_undefined(parameter->text));
    }
    if (taken != end - renderer->frame)
        work_lacks(renderer->work, "arguments beyond the parameters of", macro->text);
}

static struct object call_macro(struct renderer *renderer, const struct node *macro,
                                uint32_t first_argument) {
    uint32_t frame = renderer->frame;
    renderer->frame = first_argument;
    bind_parameters(renderer, macro);
    struct object result = capture(renderer, macro->first->next);
    renderer->frame = frame;
    return result;
}

static struct object evaluate_call(struct renderer *renderer, const struct node *node) {
    struct call call = {renderer->work, renderer->now, node->kind, .name = node->text};
    const struct node *arguments = node->first;
    if (node->kind == NODE_FUNCTION) {
        call.subject = look_up(renderer, node->text);
    } else {
        call.subject = evaluate(renderer, arguments);
        arguments = arguments->next;
    }
    /* An argument gets its name only after all are evaluated, so that it hides no variable. */
    uint32_t first = renderer->count;
    for (const struct node *next = arguments; next && !call.work->status; next = next->next)
        push(renderer, text_of(""), evaluate(renderer, next));
    call.arguments = renderer->bindings + first;
    call.count = renderer->count - first;
    for (uint32_t i = first; arguments && i < renderer->count; i++, arguments = arguments->next)
        if (arguments->keyword.bytes)
            renderer->bindings[i].name = arguments->keyword;

    call.work->line = node->line;
    bool is_macro =
        node->kind == NODE_FUNCTION && call.subject.kind == OBJECT_FUNCTION && call.subject.macro;
    struct object result =
        is_macro ? call_macro(renderer, call.subject.macro, first) : builtin_call(&call);
    renderer->count = first;
    return result;
}

/* ---- Expressions ---- */

static struct object evaluate_collection(struct renderer *renderer, const struct node *node,
                                         enum object_kind kind) {
    struct work *work = renderer->work;
    struct object made = make_collection(work, kind, count_children(node) >> (kind == OBJECT_DICT));
    for (const struct node *item = node->first; item && !work->status; item = item->next) {
        struct object value = evaluate(renderer, item);
        if (kind == OBJECT_DICT) {
            item = item->next;
            dict_put(work, &made, value, evaluate(renderer, item));
        } else {
            made.items[made.count++] = value;
        }
    }
    return made;
}

static struct object evaluate_chain(struct renderer *renderer, const struct node *node) {
    struct object left = evaluate(renderer, node->first);
    for (const struct node *operand = node->first->next; operand && !renderer->work->status;
         operand = operand->next) {
        enum operator_kind kind = operand->joined_by;
        bool is_logical = kind <= OPERATOR_AND;
        if (is_logical && object_is_true(left) == (kind == OPERATOR_OR))
            break;
        struct object right = evaluate(renderer, operand);
        struct object result =
            is_logical ? right : object_operate(renderer->work, kind, left, right);
        /* "a < b < c" is "a < b and b < c". */
        bool is_comparison = !is_logical && kind <= OPERATOR_NOT_IN;
        if (is_comparison && !object_is_true(result))
            return result;
        left = is_comparison && operand->next ? right : result;
    }
    return left;
}

static struct object evaluate_subscript(struct renderer *renderer, const struct node *node) {
    struct object values[4] = {0};
    uint32_t count = 0;
    for (const struct node *child = node->first; child; child = child->next)
        values[count++] = evaluate(renderer, child);
    if (node->kind == NODE_SLICE)
        return object_slice(renderer->work, values[0], values + 1);
    bool is_attribute = node->kind == NODE_ATTRIBUTE;
    return object_member(renderer->work, values[0],
                         is_attribute ? make_string(node->text) : values[1], is_attribute);
}

static struct object evaluate_kind(struct renderer *renderer, const struct node *node) {
    const struct node *first = node->first;
    switch (node->kind) {
    case NODE_NONE:
        return (struct object){.kind = OBJECT_NONE};
    case NODE_BOOLEAN:
        return make_boolean(node->integer);
    case NODE_INTEGER:
        return make_integer(node->integer);
    case NODE_STRING:
        return make_string(node->text);
    case NODE_NUMBER:
        work_lacks(renderer->work, "the number", node->text);
        return (struct object){0};
    case NODE_NAME:
        return look_up(renderer, node->text);
    case NODE_LIST:
        return evaluate_collection(renderer, node, OBJECT_LIST);
    case NODE_TUPLE:
        return evaluate_collection(renderer, node, OBJECT_TUPLE);
    case NODE_DICT:
        return evaluate_collection(renderer, node, OBJECT_DICT);
    case NODE_CAPTURE:
        return capture(renderer, first);
    case NODE_CHAIN:
        return evaluate_chain(renderer, node);
    case NODE_NOT:
        return make_boolean(!object_is_true(evaluate(renderer, first)));
    case NODE_CHOICE:
        if (object_is_true(evaluate(renderer, first->next)))
            return evaluate(renderer, first);
        return first->next->next ? evaluate(renderer, first->next->next) : (struct object){0};
    case NODE_ATTRIBUTE:
    case NODE_ITEM:
    case NODE_SLICE:
        return evaluate_subscript(renderer, node);
    default:
        return evaluate_call(renderer, node);
    }
}

static struct object evaluate(struct renderer *renderer, const struct node *node) {
    struct work *work = renderer->work;
    work->line = node->line;
    if (!work_enter(work))
        return (struct object){0};
    struct object value = evaluate_kind(renderer, node);
    work_leave(work);
    return work->status ? (struct object){0} : value;
}

/* ---- Statements ---- */

static enum flow execute_if(struct renderer *renderer, const struct node *node) {
    const struct node *branch = node->first;
    for (; branch && branch->next; branch = branch->next->next)
        if (object_is_true(evaluate(renderer, branch)))
            return execute(renderer, branch->next);
    return branch ? execute(renderer, branch) : FLOW_ON;
}

static struct object items_of_loop(struct renderer *renderer, const struct node *target) {
    struct work *work = renderer->work;
    struct object all = object_to_list(work, evaluate(renderer, target->next));
    const struct node *condition = target->next->next;
    if (condition->kind == NODE_BLOCK)
        return all;
    struct object kept = make_collection(work, OBJECT_LIST, all.count);
    for (uint32_t i = 0; i < all.count && !work->status; i++) {
        uint32_t outer = enter_scope(renderer);
        assign(renderer, target, all.items[i]);
        if (object_is_true(evaluate(renderer, condition)))
            kept.items[kept.count++] = all.items[i];
        leave_scope(renderer, outer);
    }
    return kept;
}

static void execute_for(struct renderer *renderer, const struct node *node) {
    const struct node *target = node->first;
    const struct node *body = target->next->next->next;
    struct object list = items_of_loop(renderer, target);
    bool has_run = false; /* to the end of the body, which is what Jinja's else asks */
    enum flow flow = FLOW_ON;
    for (uint32_t i = 0; i < list.count && flow != FLOW_BREAK && !renderer->work->status; i++) {
        uint32_t outer = enter_scope(renderer);
        assign(renderer, target, list.items[i]);
        push(renderer, text_of("loop"),
             (struct object){OBJECT_LOOP, .count = i, .items = list.items,
                             .loop_length = list.count});
        flow = execute(renderer, body);
        has_run |= flow == FLOW_ON;
        leave_scope(renderer, outer);
    }
    if (!has_run && body->next)
        string_append(renderer->work, &renderer->output, capture(renderer, body->next));
}

static enum flow execute_kind(struct renderer *renderer, const struct node *node) {
    struct work *work = renderer->work;
    switch (node->kind) {
    case NODE_IF:
        return execute_if(renderer, node);
    case NODE_BREAK:
        return FLOW_BREAK;
    case NODE_CONTINUE:
        return FLOW_CONTINUE;
    case NODE_FOR:
        execute_for(renderer, node);
        break;
    case NODE_SET:
        assign(renderer, node->first, evaluate(renderer, node->first->next));
        break;
    case NODE_MACRO:
        render_set(renderer, node->text, (struct object){OBJECT_FUNCTION, .macro = node});
        break;
    default: {
        struct object text = object_to_string(work, evaluate(renderer, node));
        string_append(work, &renderer->output, text);
    }
    }
    return FLOW_ON;
}

/* Runs a block. */
static enum flow execute(struct renderer *renderer, const struct node *node) {
    enum flow flow = FLOW_ON;
    if (!work_enter(renderer->work))
        return flow;
    for (node = node->first; node && flow == FLOW_ON && work_spend(renderer->work, 1);
         node = node->next)
        flow = execute_kind(renderer, node);
    work_leave(renderer->work);
    return flow;
}

struct renderer render_begin(struct work *work, const struct tm *now, uint64_t output_bytes) {
    struct renderer renderer = {work, now, .output = string_reserve(work, output_bytes)};
    renderer.bindings = work_allocate(work, MAX_BINDINGS, sizeof *renderer.bindings);
    return renderer;
}

void render_block(struct renderer *renderer, const struct node *block) {
    execute(renderer, block);
}
