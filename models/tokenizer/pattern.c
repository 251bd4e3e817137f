/* PCRE2's interpreter does the matching. Its compiler to machine code maps executable memory behind
 * the allocator's back, which the plan could not count and some hosts forbid. */
#include "models/tokenizer/pattern.h"

#include "support/error.h"
#include "support/numbers.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_PATTERN_BYTES = 16 << 10, BASE_STEPS = 1 << 20, STEPS_PER_BYTE = 64 };

/* Unicode's White_Space. PCRE2's \s takes U+180E too. */
#define SPACE "\\t-\\r \\x{85}\\p{Z}"

struct matcher {
    pcre2_match_context *context;
    pcre2_match_data *match;
    const PCRE2_SIZE *offsets;
};

static void *allocate(PCRE2_SIZE bytes, void *allocator) {
    return memory_allocate(allocator, bytes, 1);
}

static void release(void *memory, void *allocator) {
    (void)allocator;
    memory_free(memory);
}

static pcre2_general_context *create_context(const tare_allocator *allocator) {
    return pcre2_general_context_create(allocate, release, (void *)allocator);
}

/* ---- From one dialect to the other ---- */

/* The construct that `rest` begins with: a byte, or an escape with its braces. */
static struct text next_construct(struct text rest) {
    if (*rest.start != '\\' || rest.bytes == 1)
        return text_part(rest, 0, 1);
    const char *brace = rest.bytes > 2 && rest.start[2] == '{' && strchr("pPx", rest.start[1])
                            ? memchr(rest.start, '}', rest.bytes)
                            : NULL;
    return text_part(rest, 0, brace ? (size_t)(brace - rest.start) + 1 : 2);
}

static bool means_the_same(struct text rest, bool in_class) {
    if (*rest.start == '\\')
        return rest.bytes == 1 || !strchr("bBcCEGghHkKNoOQRvVwWXyYZ", rest.start[1]);
    if (in_class) /* nested classes and their intersection */
        return *rest.start != '[' && !text_starts_with(rest, text_of("&&"));
    return !text_starts_with(rest, text_of("}+")) && !text_starts_with(rest, text_of("{,")) &&
           !text_starts_with(rest, text_of("(*")) && !text_starts_with(rest, text_of("(?m"));
}

static tare_status translate(struct text source, struct text_buffer *result, tare_error *error) {
    bool in_class = false;
    for (size_t offset = 0; offset < source.bytes;) {
        struct text rest = text_part(source, offset, source.bytes);
        if (!means_the_same(rest, in_class))
            return fail(error, TARE_ERROR_UNSUPPORTED,
                        "a pattern uses '%.*s', which tare does not support: %.*s",
                        (int)min_u64(rest.bytes, 2), rest.start, (int)source.bytes, source.start);
        struct text construct = next_construct(rest);
        offset += construct.bytes;
        bool ok;
        if (text_equals(construct, text_of("\\s"))) {
            ok = text_append(result, text_of(in_class ? SPACE : "[" SPACE "]"));
        } else if (text_equals(construct, text_of("\\S"))) {
            ok = text_append(result, text_of(in_class ? "\\P{White_Space}" : "[^" SPACE "]"));
        } else if (text_equals(construct, text_of("\\u")) && rest.bytes >= 6) {
            ok = text_append(result, text_of("\\x{")) &&
                 text_append(result, text_part(rest, 2, 6)) && text_append(result, text_of("}"));
            offset += 4;
        } else {
            ok = text_append(result, construct);
            in_class = *rest.start == '[' || (in_class && *rest.start != ']');
        }
        if (!ok)
            return fail_memory(error, "compiling a pattern");
    }
    return TARE_OK;
}

static tare_status compile(const tare_allocator *allocator, struct text source, uint32_t options,
                           struct pattern **pattern, tare_error *error) {
    pcre2_general_context *general = create_context(allocator);
    pcre2_compile_context *context = general ? pcre2_compile_context_create(general) : NULL;
    int code = PCRE2_ERROR_HEAP_FAILED;
    PCRE2_SIZE offset;
    *pattern = context ? (struct pattern *)pcre2_compile((PCRE2_SPTR)source.start, source.bytes,
                                                         options, &code, &offset, context)
                       : NULL;
    pcre2_compile_context_free(context);
    pcre2_general_context_free(general);
    if (*pattern)
        return TARE_OK;
    if (code == PCRE2_ERROR_HEAP_FAILED)
        return fail_memory(error, "compiling a pattern");
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return fail(error, TARE_ERROR_UNSUPPORTED, "a pattern does not compile (%s): %.*s", cause,
                (int)source.bytes, source.start);
}

tare_status pattern_compile(const tare_allocator *allocator, struct text source, bool is_literal,
                            struct pattern **pattern, tare_error *error) {
    if (source.bytes == 0 || source.bytes > MAX_PATTERN_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "a pattern has %zu bytes, but must have from 1 to %d",
                    source.bytes, MAX_PATTERN_BYTES);
    if (is_literal)
        return compile(allocator, source, PCRE2_UTF | PCRE2_LITERAL, pattern, error);
    struct text_buffer translated = {.allocator = allocator};
    tare_status status = translate(source, &translated, error);
    if (!status)
        status = compile(allocator, (struct text){translated.start, translated.bytes},
                         PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, pattern, error);
    memory_free(translated.start);
    return status;
}

void pattern_free(struct pattern *pattern) {
    pcre2_code_free((pcre2_code *)pattern);
}

/* ---- Matching ---- */

struct matcher *matcher_create(const tare_allocator *allocator, size_t text_bytes) {
    struct matcher *matcher = memory_allocate(allocator, 1, sizeof *matcher);
    pcre2_general_context *general = matcher ? create_context(allocator) : NULL;
    if (general) {
        matcher->context = pcre2_match_context_create(general);
        matcher->match = pcre2_match_data_create(1, general);
        pcre2_general_context_free(general);
    }
    if (!general || !matcher->context || !matcher->match) {
        matcher_free(matcher);
        return NULL;
    }
    matcher->offsets = pcre2_get_ovector_pointer(matcher->match);
    /* A sound pattern may go over a long run of spaces a few times. An unsound one is stopped. */
    pcre2_set_match_limit(matcher->context,
                          (uint32_t)min_u64(BASE_STEPS + STEPS_PER_BYTE * text_bytes, UINT32_MAX));
    return matcher;
}

void matcher_free(struct matcher *matcher) {
    if (!matcher)
        return;
    pcre2_match_data_free(matcher->match);
    pcre2_match_context_free(matcher->context);
    memory_free(matcher);
}

tare_status matcher_find(struct matcher *matcher, const struct pattern *pattern, struct text text,
                         size_t from, size_t *begin, size_t *end, tare_error *error) {
    int result = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text.start, text.bytes, from,
                             PCRE2_NO_UTF_CHECK, matcher->match, matcher->context);
    if (result == PCRE2_ERROR_NOMEMORY)
        return fail_memory(error, "encoding text");
    if (result < PCRE2_ERROR_NOMATCH)
        return fail(error, TARE_ERROR_BOUNDS,
                    "the tokenizer's pattern backtracks beyond its limit on this text");
    *begin = result < 0 ? SIZE_MAX : matcher->offsets[0];
    *end = result < 0 ? SIZE_MAX : matcher->offsets[1];
    return TARE_OK;
}
