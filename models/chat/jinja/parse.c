/* Recursive descent over Jinja's grammar. After a failure the scanner gives only LEXEME_END, and
 * new nodes are all one spare node that nothing reads. */
#include "models/chat/jinja/parse.h"

#include "models/chat/jinja/scan.h"

enum level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_COMPARE,
    LEVEL_SUM,
    LEVEL_JOIN,
    LEVEL_PRODUCT,
    LEVEL_UNARY
};

static const struct {
    const char *spelling;
    enum level level;
} OPERATORS[OPERATOR_COUNT] = {
    [OPERATOR_OR] = {"or", LEVEL_OR},
    [OPERATOR_AND] = {"and", LEVEL_AND},
    [OPERATOR_EQUAL] = {"==", LEVEL_COMPARE},
    [OPERATOR_UNEQUAL] = {"!=", LEVEL_COMPARE},
    [OPERATOR_LESS] = {"<", LEVEL_COMPARE},
    [OPERATOR_AT_MOST] = {"<=", LEVEL_COMPARE},
    [OPERATOR_GREATER] = {">", LEVEL_COMPARE},
    [OPERATOR_AT_LEAST] = {">=", LEVEL_COMPARE},
    [OPERATOR_IN] = {"in", LEVEL_COMPARE},
    [OPERATOR_NOT_IN] = {"not", LEVEL_COMPARE},
    [OPERATOR_ADD] = {"+", LEVEL_SUM},
    [OPERATOR_SUBTRACT] = {"-", LEVEL_SUM},
    [OPERATOR_JOIN] = {"~", LEVEL_JOIN},
    [OPERATOR_MULTIPLY] = {"*", LEVEL_PRODUCT},
    [OPERATOR_FLOOR_DIVIDE] = {"//", LEVEL_PRODUCT},
    [OPERATOR_REMAINDER] = {"%", LEVEL_PRODUCT},
    /* These two are refused when they are reached, so their precedence is of no account. */
    [OPERATOR_DIVIDE] = {"/", LEVEL_PRODUCT},
    [OPERATOR_POWER] = {"**", LEVEL_PRODUCT},
};

const char *operator_spelling(enum operator_kind kind) {
    return OPERATORS[kind].spelling;
}

struct parser {
    struct work *work;
    struct scanner scanner;
    bool is_in_scope; /* of a loop, a macro or a capture */
    bool is_in_loop;
    struct node *spare;
};

/* ---- Lexemes and nodes ---- */

static bool is_word(const struct scanner *scanner, const char *word) {
    return (scanner->lexeme == LEXEME_NAME || scanner->lexeme == LEXEME_SYMBOL) &&
           text_is(scanner->text, word);
}

static bool at(const struct parser *parser, const char *word) {
    return is_word(&parser->scanner, word);
}

static bool comes_next(const struct parser *parser, const char *word) {
    struct scanner ahead = parser->scanner;
    scan_next(&ahead);
    return is_word(&ahead, word);
}

static bool accept(struct parser *parser, const char *word) {
    bool is_there = at(parser, word);
    if (is_there)
        scan_next(&parser->scanner);
    return is_there && !parser->work->status;
}

static void fail_expected(struct parser *parser, const char *wanted) {
    struct text found =
        parser->scanner.lexeme == LEXEME_END ? text_of("the end") : parser->scanner.text;
    work_fail(parser->work, TARE_ERROR_FORMAT, "expected %s, but found %.*s", wanted,
              QUOTED(found));
    scan_next(&parser->scanner);
}

static void expect(struct parser *parser, const char *word) {
    if (!accept(parser, word))
        fail_expected(parser, word);
}

static struct text expect_name(struct parser *parser) {
    struct text name = parser->scanner.text;
    if (parser->scanner.lexeme != LEXEME_NAME)
        fail_expected(parser, "a name");
    scan_next(&parser->scanner);
    return name;
}

static struct node *make(struct parser *parser, enum node_kind kind, struct node *first) {
    struct node *node = work_allocate(parser->work, 1, sizeof *node);
    if (!node)
        return parser->spare;
    *node = (struct node){.kind = kind, .line = parser->work->line, .first = first};
    return node;
}

static struct node *make_named(struct parser *parser, enum node_kind kind, struct node *first) {
    struct node *node = make(parser, kind, first);
    node->text = expect_name(parser);
    return node;
}

/* Puts a node at the end of a list, and gives the list's new end. */
static struct node **link_node(struct node **end, struct node *node) {
    *end = node;
    return &node->next;
}

/* Whether a list in brackets has another item. If not, `closing` is passed. */
static bool has_item(struct parser *parser, bool is_first, const char *closing) {
    if (!is_first && !at(parser, closing))
        expect(parser, ",");
    return !accept(parser, closing) && !parser->work->status;
}

/* ---- Expressions ---- */

static struct node *parse_expression(struct parser *parser);
static struct node *parse_postfix(struct parser *parser, struct node *node);

static void parse_arguments(struct parser *parser, struct node **end) {
    for (bool is_first = true; has_item(parser, is_first, ")"); is_first = false) {
        if (at(parser, "*") || at(parser, "**"))
            work_lacks(parser->work, "arguments spread with", parser->scanner.text);
        struct text keyword = {0};
        if (comes_next(parser, "=")) {
            keyword = expect_name(parser);
            expect(parser, "=");
        }
        struct node *argument = parse_expression(parser);
        argument->keyword = keyword;
        end = link_node(end, argument);
    }
}

/* One item alone, or a tuple if there is a comma. */
static struct node *parse_items(struct parser *parser,
                                struct node *(*parse_item)(struct parser *)) {
    struct node *first = parse_item(parser);
    if (!at(parser, ","))
        return first;
    struct node **end = &first->next;
    while (accept(parser, ",") && !at(parser, ")") && !at(parser, "%}") && !at(parser, "}}"))
        end = link_node(end, parse_item(parser));
    return make(parser, NODE_TUPLE, first);
}

static struct node *parse_collection(struct parser *parser, enum node_kind kind,
                                     const char *closing) {
    struct node *node = make(parser, kind, NULL);
    struct node **end = &node->first;
    for (bool is_first = true; has_item(parser, is_first, closing); is_first = false) {
        end = link_node(end, parse_expression(parser));
        if (kind == NODE_DICT) {
            expect(parser, ":");
            end = link_node(end, parse_expression(parser));
        }
    }
    return node;
}

static struct node *parse_number(struct parser *parser) {
    enum { MAX_DIGITS = 18 };
    struct node *node = make(parser, NODE_INTEGER, NULL);
    node->text = parser->scanner.text;
    if (node->text.bytes > MAX_DIGITS || strspn(node->text.start, "0123456789") < node->text.bytes)
        node->kind = NODE_NUMBER;
    for (size_t i = 0; node->kind == NODE_INTEGER && i < node->text.bytes; i++)
        node->integer = 10 * node->integer + (node->text.start[i] - '0');
    scan_next(&parser->scanner);
    return node;
}

/* Strings side by side are one. */
static struct node *parse_strings(struct parser *parser) {
    struct node *first = NULL;
    struct node **end = &first;
    do {
        struct node *node = make(parser, NODE_STRING, NULL);
        node->text = scan_string(&parser->scanner);
        node->joined_by = OPERATOR_JOIN;
        end = link_node(end, node);
        scan_next(&parser->scanner);
    } while (parser->scanner.lexeme == LEXEME_STRING);
    return first->next ? make(parser, NODE_CHAIN, first) : first;
}

static struct node *parse_name(struct parser *parser) {
    struct node *node = make_named(parser, NODE_NAME, NULL);
    node->integer = text_is(node->text, "true") || text_is(node->text, "True");
    if (node->integer || text_is(node->text, "false") || text_is(node->text, "False"))
        node->kind = NODE_BOOLEAN;
    if (text_is(node->text, "none") || text_is(node->text, "None"))
        node->kind = NODE_NONE;
    return node;
}

static struct node *parse_primary(struct parser *parser) {
    if (parser->scanner.lexeme == LEXEME_NAME)
        return parse_name(parser);
    if (parser->scanner.lexeme == LEXEME_STRING)
        return parse_strings(parser);
    if (parser->scanner.lexeme == LEXEME_NUMBER)
        return parse_number(parser);
    if (accept(parser, "["))
        return parse_collection(parser, NODE_LIST, "]");
    if (accept(parser, "{"))
        return parse_collection(parser, NODE_DICT, "}");
    if (!accept(parser, "("))
        fail_expected(parser, "a value");
    struct node *node =
        at(parser, ")") ? make(parser, NODE_TUPLE, NULL) : parse_items(parser, parse_expression);
    expect(parser, ")");
    return node;
}

static struct node *parse_bound(struct parser *parser) {
    return at(parser, ":") || at(parser, "]") ? make(parser, NODE_NONE, NULL)
                                              : parse_expression(parser);
}

static struct node *parse_subscript(struct parser *parser, struct node *owner) {
    struct node *node = make(parser, NODE_ITEM, owner);
    struct node **end = link_node(&owner->next, parse_bound(parser));
    if (accept(parser, ":")) {
        node->kind = NODE_SLICE;
        end = link_node(end, parse_bound(parser));
        link_node(end, accept(parser, ":") ? parse_bound(parser) : make(parser, NODE_NONE, NULL));
    }
    expect(parser, "]");
    return node;
}

static struct node *parse_member(struct parser *parser, struct node *owner) {
    if (parser->scanner.lexeme != LEXEME_NUMBER)
        return make_named(parser, NODE_ATTRIBUTE, owner);
    owner->next = parse_number(parser);
    return make(parser, NODE_ITEM, owner);
}

static void parse_call(struct parser *parser, struct node *callee) {
    if (callee->kind != NODE_NAME && callee->kind != NODE_ATTRIBUTE)
        work_fail(parser->work, TARE_ERROR_UNSUPPORTED, "tare calls only what has a name");
    callee->kind = callee->kind == NODE_NAME ? NODE_FUNCTION : NODE_METHOD;
    parse_arguments(parser, callee->first ? &callee->first->next : &callee->first);
}

static struct node *parse_postfix(struct parser *parser, struct node *node) {
    for (;;) {
        if (accept(parser, "."))
            node = parse_member(parser, node);
        else if (accept(parser, "["))
            node = parse_subscript(parser, node);
        else if (accept(parser, "("))
            parse_call(parser, node);
        else
            return node;
    }
}

static struct node *parse_filter(struct parser *parser, struct node *subject) {
    struct node *node = make_named(parser, NODE_FILTER, subject);
    if (accept(parser, "("))
        parse_arguments(parser, &subject->next);
    return node;
}

/* A test's one argument needs no parentheses. */
static struct node *parse_test(struct parser *parser, struct node *subject) {
    bool is_negated = accept(parser, "not");
    struct node *node = make_named(parser, NODE_TEST, subject);
    bool is_value = parser->scanner.lexeme != LEXEME_SYMBOL || at(parser, "[") || at(parser, "{");
    if (accept(parser, "("))
        parse_arguments(parser, &subject->next);
    else if (is_value && parser->scanner.lexeme != LEXEME_END && !at(parser, "else") &&
             !at(parser, "or") && !at(parser, "and"))
        subject->next = parse_postfix(parser, parse_primary(parser));
    return is_negated ? make(parser, NODE_NOT, node) : node;
}

static struct node *parse_filters(struct parser *parser, struct node *node) {
    for (;;) {
        if (accept(parser, "|"))
            node = parse_filter(parser, node);
        else if (accept(parser, "is"))
            node = parse_test(parser, node);
        else
            return node;
    }
}

/* A sign takes its operand from 0, before any filter applies. */
static struct node *parse_unary(struct parser *parser) {
    bool is_negated = accept(parser, "-");
    struct node *node = parse_postfix(parser, parse_primary(parser));
    if (is_negated) {
        struct node *zero = make(parser, NODE_INTEGER, NULL);
        zero->next = node;
        node->joined_by = OPERATOR_SUBTRACT;
        node = make(parser, NODE_CHAIN, zero);
    }
    return parse_filters(parser, node);
}

/* OPERATOR_COUNT if none of that level is there. */
static enum operator_kind accept_operator(struct parser *parser, enum level level) {
    enum operator_kind kind = 0;
    while (kind < OPERATOR_COUNT &&
           !(OPERATORS[kind].level == level && accept(parser, OPERATORS[kind].spelling)))
        kind++;
    if (kind == OPERATOR_NOT_IN)
        expect(parser, "in");
    return kind;
}

static struct node *parse_level(struct parser *parser, enum level level) {
    if (level == LEVEL_UNARY)
        return parse_unary(parser);
    if (level == LEVEL_COMPARE && accept(parser, "not") && work_enter(parser->work)) {
        struct node *node = make(parser, NODE_NOT, parse_level(parser, level));
        work_leave(parser->work);
        return node;
    }
    struct node *first = parse_level(parser, level + 1);
    struct node **end = &first->next;
    for (enum operator_kind kind; (kind = accept_operator(parser, level)) < OPERATOR_COUNT;) {
        struct node *operand = parse_level(parser, level + 1);
        operand->joined_by = kind;
        end = link_node(end, operand);
    }
    return first->next ? make(parser, NODE_CHAIN, first) : first;
}

/* An expression without a choice, which an `if` may follow. */
static struct node *parse_plain(struct parser *parser) {
    return parse_level(parser, LEVEL_OR);
}

static struct node *parse_expression(struct parser *parser) {
    if (!work_enter(parser->work))
        return parser->spare;
    struct node *node = parse_plain(parser);
    while (accept(parser, "if")) {
        struct node **end = link_node(&node->next, parse_plain(parser));
        if (accept(parser, "else"))
            link_node(end, parse_expression(parser));
        node = make(parser, NODE_CHOICE, node);
    }
    work_leave(parser->work);
    return node;
}

/* ---- Statements ---- */

static struct node *parse_block(struct parser *parser);

/* The rest of a tag, and the block that it opens. */
static struct node *parse_body(struct parser *parser) {
    expect(parser, "%}");
    return parse_block(parser);
}

static struct node *parse_scope(struct parser *parser, bool is_loop) {
    bool was_in_scope = parser->is_in_scope;
    bool was_in_loop = parser->is_in_loop;
    parser->is_in_scope = true;
    parser->is_in_loop = is_loop;
    struct node *block = parse_body(parser);
    parser->is_in_scope = was_in_scope;
    parser->is_in_loop = was_in_loop;
    return block;
}

static struct node *parse_if(struct parser *parser) {
    struct node *node = make(parser, NODE_IF, NULL);
    struct node **end = &node->first;
    do {
        end = link_node(end, parse_plain(parser));
        end = link_node(end, parse_body(parser));
    } while (accept(parser, "elif"));
    if (accept(parser, "else"))
        link_node(end, parse_body(parser));
    expect(parser, "endif");
    return node;
}

static struct node *parse_target(struct parser *parser) {
    struct node *node = make_named(parser, NODE_NAME, NULL);
    return accept(parser, ".") ? make_named(parser, NODE_ATTRIBUTE, node) : node;
}

static struct node *parse_for(struct parser *parser) {
    struct node *node = make(parser, NODE_FOR, NULL);
    bool is_enclosed = accept(parser, "(");
    struct node **end = link_node(&node->first, parse_items(parser, parse_target));
    if (is_enclosed)
        expect(parser, ")");
    expect(parser, "in");
    end = link_node(end, parse_items(parser, parse_plain));
    end = link_node(end, accept(parser, "if") ? parse_expression(parser)
                                              : make(parser, NODE_BLOCK, NULL));
    if (at(parser, "recursive"))
        work_lacks(parser->work, "a loop that is", parser->scanner.text);
    end = link_node(end, parse_scope(parser, true));
    if (accept(parser, "else"))
        link_node(end, parse_scope(parser, false));
    expect(parser, "endfor");
    return node;
}

/* A block's output, through the filters in its opening tag. */
static struct node *parse_capture(struct parser *parser, bool has_filter, const char *closing) {
    struct node *capture = make(parser, NODE_CAPTURE, NULL);
    struct node *node = parse_filters(parser, has_filter ? parse_filter(parser, capture) : capture);
    capture->first = parse_scope(parser, false);
    expect(parser, closing);
    return node;
}

static struct node *parse_set(struct parser *parser) {
    struct node *target = parse_items(parser, parse_target);
    struct node *node = make(parser, NODE_SET, target);
    target->next = accept(parser, "=") ? parse_items(parser, parse_expression)
                                       : parse_capture(parser, false, "endset");
    return node;
}

static struct node *parse_macro(struct parser *parser) {
    struct node *parameters = make(parser, NODE_LIST, NULL);
    struct node *node = make_named(parser, NODE_MACRO, parameters);
    if (parser->is_in_scope)
        work_lacks(parser->work, "the nested macro", node->text);
    expect(parser, "(");
    for (struct node **end = &parameters->first; has_item(parser, !parameters->first, ")");) {
        struct node *parameter = make_named(parser, NODE_NAME, NULL);
        if (accept(parser, "="))
            parameter->first = parse_expression(parser);
        end = link_node(end, parameter);
    }
    parameters->next = parse_scope(parser, false);
    expect(parser, "endmacro");
    return node;
}

static struct node *parse_tag(struct parser *parser) {
    struct text name = expect_name(parser);
    if (text_is(name, "if"))
        return parse_if(parser);
    if (text_is(name, "for"))
        return parse_for(parser);
    if (text_is(name, "set"))
        return parse_set(parser);
    if (text_is(name, "macro"))
        return parse_macro(parser);
    if (text_is(name, "filter"))
        return parse_capture(parser, true, "endfilter");
    if (text_is(name, "generation"))
        return parse_capture(parser, false, "endgeneration");
    if (!text_is(name, "break") && !text_is(name, "continue"))
        work_lacks(parser->work, "the tag", name);
    if (!parser->is_in_loop)
        work_fail(parser->work, TARE_ERROR_FORMAT, "%.*s is outside a loop", QUOTED(name));
    return make(parser, text_is(name, "break") ? NODE_BREAK : NODE_CONTINUE, NULL);
}

static bool ends_block(const struct parser *parser) {
    return at(parser, "else") || at(parser, "elif") ||
           text_starts_with(parser->scanner.text, text_of("end"));
}

/* Goes to the end of the source, or to the name of the tag that ends the block. */
static struct node *parse_block(struct parser *parser) {
    struct node *block = make(parser, NODE_BLOCK, NULL);
    if (!work_enter(parser->work))
        return block;
    for (struct node **end = &block->first; !parser->work->status;) {
        if (parser->scanner.lexeme == LEXEME_TEXT) {
            if (parser->scanner.text.bytes) {
                struct node *text = make(parser, NODE_STRING, NULL);
                text->text = parser->scanner.text;
                end = link_node(end, text);
            }
            scan_next(&parser->scanner);
        } else if (accept(parser, "{{")) {
            end = link_node(end, parse_items(parser, parse_expression));
            expect(parser, "}}");
        } else if (accept(parser, "{%") && !ends_block(parser)) {
            end = link_node(end, parse_tag(parser));
            expect(parser, "%}");
        } else {
            break;
        }
    }
    work_leave(parser->work);
    return block;
}

/* ---- Whole sources ---- */

static bool begin(struct parser *parser, struct work *work, const char *source, bool is_template) {
    work->line = is_template;
    *parser = (struct parser){work, .spare = work_allocate(work, 1, sizeof *parser->spare)};
    parser->scanner = (struct scanner){work, scan_prepare(work, source), .line = work->line,
                                       .is_in_tag = !is_template};
    scan_next(&parser->scanner);
    return parser->spare;
}

static const struct node *finish(struct parser *parser, const struct node *block) {
    if (parser->scanner.lexeme != LEXEME_END)
        fail_expected(parser, "the end");
    return parser->work->status ? NULL : block;
}

const struct node *parse_template(struct work *work, const char *source) {
    struct parser parser;
    return begin(&parser, work, source, true) ? finish(&parser, parse_block(&parser)) : NULL;
}

const struct node *parse_variables(struct work *work, const char *source) {
    struct parser parser;
    if (!begin(&parser, work, source, false))
        return NULL;
    struct node *block = make(&parser, NODE_BLOCK, NULL);
    for (struct node **end = &block->first; parser.scanner.lexeme != LEXEME_END;) {
        struct node *target = make_named(&parser, NODE_NAME, NULL);
        expect(&parser, "=");
        target->next = parse_expression(&parser);
        end = link_node(end, make(&parser, NODE_SET, target));
        if (!accept(&parser, ","))
            break;
    }
    return finish(&parser, block);
}
