/* YAJL calls back for each token. Values wait on a stack until their array or object ends, and then
 * move into the region as one array. */
#include "models/formats/json.h"

#include "models/formats/reader.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 64,
    MAX_NUMBER_BYTES = 511,
    MAX_STRING_BYTES = 4 << 20,
    MAX_TREE_BYTES = 64 << 20,
    SCRATCH_BYTES = 4 << 10,
    YAJL_HEADER_BYTES = 16
};

/* NaN is rewritten as this number. Any other gets a lower-case exponent. */
static const char NAN_TEXT[] = "0E0";

struct parser {
    struct reader reader;
    struct json_options options;
    bool is_settings;
    struct region *tree;
    uint64_t tree_bytes;

    struct value *stack;
    uint32_t stack_count;
    uint32_t stack_room;
    uint32_t open[MAX_DEPTH]; /* where each unfinished array or object is on the stack */
    uint32_t depth;
    const char *name; /* of the next value */

    /* Inside a stream, an item is made in `scratch`, and in `spill` if it is large. */
    const struct json_stream *stream;
    uint32_t stream_depth;
    uint32_t item_name_bytes;
    uint64_t item_bytes;
    struct region spill;
    _Alignas(struct value) char scratch[SCRATCH_BYTES];

    /* YAJL does not check its allocations, so a refusal jumps out of it. */
    struct region yajl_memory;
    size_t largest_buffer_bytes;
    jmp_buf escape;

    bool in_string;
    bool after_backslash;
};

/* ---- The tree ---- */

static bool count_bytes(struct parser *parser, uint64_t bytes) {
    *(parser->stream ? &parser->item_bytes : &parser->tree_bytes) += bytes;
    if (parser->tree_bytes + parser->item_bytes <= MAX_TREE_BYTES)
        return true;
    reader_fail(&parser->reader, TARE_ERROR_FORMAT, "holds more settings than the limit of %s",
                size_text(MAX_TREE_BYTES).text);
    return false;
}

/* A copy with a zero byte after it. */
static inline void *keep(struct parser *parser, const void *data, size_t bytes) {
    uint64_t room = round_up(bytes + 1, _Alignof(struct value));
    if (parser->stream && parser->item_bytes + room <= SCRATCH_BYTES) {
        char *copy = memcpy(parser->scratch + parser->item_bytes, data, bytes);
        copy[bytes] = '\0';
        parser->item_bytes += room;
        return copy;
    }
    if (!count_bytes(parser, room))
        return NULL;
    char *copy = region_copy(parser->stream ? &parser->spill : parser->tree, data, bytes);
    if (!copy)
        reader_fail_memory(&parser->reader);
    return copy;
}

static bool grow_stack(struct parser *parser) {
    uint32_t room = 2 * parser->stack_room + 64;
    if (!count_bytes(parser, (room - parser->stack_room) * sizeof *parser->stack))
        return false;
    if (!memory_reserve(parser->reader.allocator, &parser->stack, room, sizeof *parser->stack)) {
        reader_fail_memory(&parser->reader);
        return false;
    }
    parser->stack_room = room;
    return true;
}

static inline struct value *push(struct parser *parser, enum value_kind kind) {
    if (parser->stack_count == parser->stack_room && !grow_stack(parser))
        return NULL;
    struct value *value = &parser->stack[parser->stack_count++];
    *value = (struct value){.name = parser->name, .kind = kind};
    parser->name = NULL;
    return value;
}

/* The value on top of the stack is whole. Like the callbacks, this returns 0 to stop. */
static inline int complete(struct parser *parser) {
    if (!parser->stream || parser->depth != parser->stream_depth)
        return 1;
    parser->reader.status =
        parser->stream->take(parser->options.context, &parser->stack[--parser->stack_count],
                             parser->item_name_bytes, parser->reader.error);
    parser->item_name_bytes = 0;
    parser->item_bytes = 0;
    if (parser->spill.chunks)
        region_free(&parser->spill);
    return !parser->reader.status;
}

static bool is_at(const struct parser *parser, const struct json_stream *stream) {
    uint32_t level = 1;
    for (const char *const *name = stream->path; *name; name++, level++) {
        const char *found = level < parser->depth ? parser->stack[parser->open[level]].name : NULL;
        if (!found || strcmp(found, *name) != 0)
            return false;
    }
    return level == parser->depth;
}

static int begin(struct parser *parser, enum value_kind kind) {
    if (parser->depth == MAX_DEPTH) {
        reader_fail(&parser->reader, TARE_ERROR_FORMAT, "is nested deeper than the limit of %d",
                    MAX_DEPTH);
        return 0;
    }
    parser->open[parser->depth++] = parser->stack_count;
    if (!push(parser, kind))
        return 0;
    for (uint32_t i = 0; !parser->stream && i < parser->options.stream_count; i++) {
        if (is_at(parser, &parser->options.streams[i])) {
            parser->stream = &parser->options.streams[i];
            parser->stream_depth = parser->depth;
        }
    }
    return 1;
}

static int on_object(void *context) {
    return begin(context, VALUE_OBJECT);
}

static int on_array(void *context) {
    return begin(context, VALUE_ARRAY);
}

static int on_end(void *context) {
    struct parser *parser = context;
    if (parser->depth == parser->stream_depth)
        parser->stream = NULL;
    uint32_t index = parser->open[--parser->depth];
    struct value *value = &parser->stack[index];
    value->count = parser->stack_count - index - 1;
    value->items = keep(parser, value + 1, value->count * sizeof *value);
    parser->stack_count = index + 1;
    return value->items && complete(parser);
}

static int on_name(void *context, const unsigned char *text, size_t bytes) {
    struct parser *parser = context;
    if (parser->stream && parser->depth == parser->stream_depth)
        parser->item_name_bytes = (uint32_t)bytes;
    parser->name = keep(parser, text, bytes);
    return parser->name != NULL;
}

static int on_null(void *context) {
    return push(context, VALUE_NULL) && complete(context);
}

static int on_boolean(void *context, int truth) {
    struct value *value = push(context, VALUE_BOOLEAN);
    if (value)
        value->boolean = truth;
    return value && complete(context);
}

static int on_string(void *context, const unsigned char *text, size_t bytes) {
    struct value *value = push(context, VALUE_STRING);
    if (!value)
        return 0;
    value->count = (uint32_t)bytes;
    value->string = keep(context, text, bytes);
    return value->string && complete(context);
}

/* ---- Numbers ---- */

static bool parse_integer(const char *text, size_t bytes, int64_t *integer) {
    bool negative = *text == '-';
    *integer = 0;
    for (size_t i = negative; i < bytes; i++) {
        int digit = text[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*integer, 10, integer) ||
            __builtin_add_overflow(*integer, negative ? -digit : digit, integer))
            return false;
    }
    return true;
}

static bool parse_real(struct parser *parser, const char *text, size_t bytes, double *real) {
    if (bytes > MAX_NUMBER_BYTES) {
        reader_fail(&parser->reader, TARE_ERROR_FORMAT,
                    "has a number longer than the limit of %d characters", MAX_NUMBER_BYTES);
        return false;
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        reader_fail_memory(&parser->reader);
        return false;
    }
    char copy[MAX_NUMBER_BYTES + 1];
    memcpy(copy, text, bytes);
    copy[bytes] = '\0';
    *real = parser->is_settings && strcmp(copy, NAN_TEXT) == 0 ? NAN : strtod_l(copy, NULL, plain);
    freelocale(plain);
    return true;
}

static int on_number(void *context, const char *text, size_t bytes) {
    struct value *value = push(context, VALUE_INTEGER);
    if (!value)
        return 0;
    if (parse_integer(text, bytes, &value->integer))
        return complete(context);
    value->kind = VALUE_REAL;
    return parse_real(context, text, bytes, &value->real) && complete(context);
}

/* Rewrites NaN and Infinity as numbers of the same length. Returns how many bytes it got through,
 * which is fewer than all if the chunk may end inside such a word. */
static size_t rewrite_python(struct parser *parser, char *text, size_t bytes, bool is_last) {
    static const char infinity[] = "Infinity";
    static const char overflow[] = "1e999999";
    for (size_t i = 0; i < bytes; i++) {
        size_t left = bytes - i;
        if (parser->in_string) {
            parser->in_string = parser->after_backslash || text[i] != '"';
            parser->after_backslash = !parser->after_backslash && text[i] == '\\';
        } else if (text[i] == '"') {
            parser->in_string = true;
        } else if (text[i] == 'E') {
            text[i] = 'e';
        } else if (left < sizeof infinity && !is_last) {
            return i;
        } else if (left >= sizeof infinity &&
                   memcmp(text + i, infinity, sizeof infinity - 1) == 0) {
            memcpy(text + i, overflow, sizeof overflow - 1);
            i += sizeof overflow - 2;
        } else if (left >= sizeof NAN_TEXT && memcmp(text + i, "NaN", 3) == 0) {
            memcpy(text + i, NAN_TEXT, sizeof NAN_TEXT - 1);
            i += 2;
        }
    }
    return bytes;
}

/* ---- YAJL ---- */

static void *yajl_resize(void *context, void *old, size_t bytes) {
    struct parser *parser = context;
    /* YAJL's buffers double, and hold one token. */
    if (bytes > MAX_STRING_BYTES) {
        reader_fail(&parser->reader, TARE_ERROR_FORMAT, "has a string longer than the limit of %s",
                    size_text(MAX_STRING_BYTES).text);
        longjmp(parser->escape, 1);
    }
    char *block = region_allocate(&parser->yajl_memory, YAJL_HEADER_BYTES + bytes, 1);
    if (!block) {
        reader_fail_memory(&parser->reader);
        longjmp(parser->escape, 1);
    }
    parser->largest_buffer_bytes = max_u64(parser->largest_buffer_bytes, bytes);
    memcpy(block, &bytes, sizeof bytes);
    if (old) {
        size_t old_bytes;
        memcpy(&old_bytes, (char *)old - YAJL_HEADER_BYTES, sizeof old_bytes);
        memcpy(block + YAJL_HEADER_BYTES, old, min_u64(old_bytes, bytes));
    }
    return block + YAJL_HEADER_BYTES;
}

static void *yajl_allocate(void *context, size_t bytes) {
    return yajl_resize(context, NULL, bytes);
}

static void yajl_release(void *context, void *memory) {
    (void)context;
    (void)memory;
}

/* Lines are counted only when something is wrong, by reading the text again. */
static uint64_t line_at(const struct parser *parser, uint64_t offset) {
    struct reader reader =
        reader_start(parser->reader.file, parser->options.offset, parser->reader.allocator, NULL);
    uint64_t line = 1;
    while (!reader.status && reader.offset < offset)
        line += reader_unsigned(&reader, 1) == '\n';
    reader_finish(&reader);
    return line;
}

static void fail_syntax(struct parser *parser, yajl_handle yajl) {
    struct reader *reader = &parser->reader;
    if (reader->status)
        return;
    if (parser->stack_count == 0) {
        reader->status = file_fail_foreign(reader->file, "JSON", reader->error);
        return;
    }
    const char *cause = (const char *)yajl_get_error(yajl, 0, NULL, 0);
    reader_fail(reader, TARE_ERROR_FORMAT, "is not valid JSON at line %" PRIu64 ": %.*s",
                line_at(parser, reader->offset + yajl_get_bytes_consumed(yajl)),
                (int)strcspn(cause, "\n"), cause);
}

static void feed(struct parser *parser, uint64_t end) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_name,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    yajl_alloc_funcs memory = {yajl_allocate, yajl_resize, yajl_release, parser};
    yajl_handle yajl = yajl_alloc(&callbacks, &memory, parser);
    /* Checking UTF-8 slows a vocabulary down, and its reader checks what it relies on. */
    yajl_config(yajl, yajl_dont_validate_strings, !parser->is_settings);
    struct reader *reader = &parser->reader;
    /* YAJL scans an unfinished token again with each chunk, so chunks grow with tokens. */
    while (reader->offset < end &&
           reader_fill(reader, min_u64(parser->largest_buffer_bytes, end - reader->offset))) {
        size_t bytes = min_u64(reader->ready_bytes, end - reader->offset);
        if (parser->is_settings)
            bytes = rewrite_python(parser, reader->next, bytes, reader->offset + bytes == end);
        if (yajl_parse(yajl, (const unsigned char *)reader->next, bytes) != yajl_status_ok)
            fail_syntax(parser, yajl);
        reader_skip(reader, bytes);
    }
    if (parser->depth > 0)
        reader_fail(reader, TARE_ERROR_FORMAT,
                    "is cut short: its JSON is unfinished after %" PRIu64 " bytes", end);
    bool is_array = parser->options.is_array;
    if (parser->stack_count == 0 ||
        parser->stack[0].kind != (is_array ? VALUE_ARRAY : VALUE_OBJECT))
        reader_fail(reader, TARE_ERROR_FORMAT, "holds no JSON %s", is_array ? "array" : "object");
}

static void feed_or_escape(struct parser *parser, uint64_t end) {
    if (setjmp(parser->escape) == 0)
        feed(parser, end);
}

tare_status json_read(const struct file *file, const struct json_options *options,
                      struct region *region, struct value *root, tare_error *error) {
    struct parser parser = {
        .options = options ? *options : (struct json_options){0},
        .is_settings = !options,
        .tree = region,
        .spill = {.allocator = region->allocator},
        .yajl_memory = {.allocator = region->allocator},
    };
    if (parser.options.bytes == 0) {
        if (memcmp(file->head, "\xFF\xFE", 2) == 0 || memcmp(file->head, "\xFE\xFF", 2) == 0)
            return fail(error, TARE_ERROR_FORMAT, "is UTF-16 text; save it as UTF-8");
        if (file->bytes > READER_MAX_OFFSET)
            return fail(error, TARE_ERROR_FORMAT, "is larger than the limit of %s for JSON",
                        size_text(READER_MAX_OFFSET).text);
        parser.options.offset = file_mark_bytes(file);
        parser.options.bytes = file->bytes - parser.options.offset;
    }
    parser.reader = reader_start(file, parser.options.offset, region->allocator, error);
    if (reader_expect(&parser.reader, parser.options.bytes))
        feed_or_escape(&parser, parser.options.offset + parser.options.bytes);
    if (!parser.reader.status && parser.stack)
        *root = parser.stack[0];
    memory_free(parser.stack);
    region_free(&parser.spill);
    region_free(&parser.yajl_memory);
    return reader_finish(&parser.reader);
}

tare_status json_read_file(struct place place, const char *name, const struct json_options *options,
                           struct region *region, struct value *root, tare_error *error) {
    struct file file;
    tare_status status = file_open(place, name, &file, error);
    return status ? status
                  : file_finish(&file, json_read(&file, options, region, root, error), error);
}

tare_status json_read_optional(struct place place, const char *name, struct region *region,
                               struct value *root, tare_error *error) {
    *root = (struct value){.kind = VALUE_OBJECT};
    return file_exists(place, name) ? json_read_file(place, name, NULL, region, root, error)
                                    : TARE_OK;
}
