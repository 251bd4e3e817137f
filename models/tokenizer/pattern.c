/* PCRE2's interpreter does the matching. Its compiler to machine code maps executable memory behind
 * the allocator's back, which the plan could not count and some hosts forbid. */
#include "models/tokenizer/pattern.h"

#include "support/error.h"
#include "support/numbers.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MAX_PATTERN_BYTES = 16 << 10,
    MAX_COUNT = 999,
    MAX_COUNT_DIGITS = 3,
    MAX_MATCH_BYTES = 32 << 20
};

/* Unicode's White_Space. PCRE2's \s takes U+180E too. */
#define SPACE "\\t-\\r \\x{85}\\p{Z}"

struct matcher {
    pcre2_match_context *context;
    pcre2_match_data *match;
    const PCRE2_SIZE *offsets;
    struct effort *effort;
    size_t position; /* in the text, when effort was last spent */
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

/* The meter cannot see a repeat until it has reached its least count. */
static bool has_long_count(struct text rest) {
    size_t end = 1;
    while (end < rest.bytes && rest.start[end] >= '0' && rest.start[end] <= '9')
        end++;
    return *rest.start == '{' && end - 1 > MAX_COUNT_DIGITS;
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
                        (int)min_u64(rest.bytes, 2), rest.start, QUOTED(source));
        if (!in_class && has_long_count(rest))
            return fail(error, TARE_ERROR_UNSUPPORTED,
                        "a pattern has a count over the limit of %d: %.*s", MAX_COUNT,
                        QUOTED(source));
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
                QUOTED(source));
}

static uint32_t fact_of(const struct pattern *pattern, uint32_t what) {
    uint32_t fact = 0;
    pcre2_pattern_info((const pcre2_code *)pattern, what, &fact);
    return fact;
}

/* Nor can it see a reference that fails, or a look behind that meets the text's start. */
static tare_status check_meterable(const struct pattern *pattern, struct text source,
                                   tare_error *error) {
    if (fact_of(pattern, PCRE2_INFO_CAPTURECOUNT))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "a pattern names a group, which tare does not support: %.*s", QUOTED(source));
    if (fact_of(pattern, PCRE2_INFO_MAXLOOKBEHIND) > MAX_COUNT)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "a pattern looks further behind than the limit of %d characters: %.*s",
                    MAX_COUNT, QUOTED(source));
    return TARE_OK;
}

tare_status pattern_compile(const tare_allocator *allocator, struct text source, uint32_t flags,
                            struct pattern **pattern, tare_error *error) {
    if (source.bytes == 0 || source.bytes > MAX_PATTERN_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "a pattern has %zu bytes, but must have from 1 to %d",
                    source.bytes, MAX_PATTERN_BYTES);
    /* PCRE2's own limit starts afresh at each place in the text, and misses how far a repeat or a
     * search for the first character goes. */
    uint32_t options =
        PCRE2_UTF | (flags & PATTERN_METERED ? PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE : 0);
    if (flags & PATTERN_LITERAL)
        return compile(allocator, source, options | PCRE2_LITERAL, pattern, error);
    struct text_buffer translated = {.allocator = allocator};
    tare_status status = translate(source, &translated, error);
    if (!status)
        status =
            compile(allocator, (struct text){translated.start, translated.bytes},
                    options | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NO_AUTO_CAPTURE, pattern, error);
    memory_free(translated.start);
    return status ? status : check_meterable(*pattern, source, error);
}

void pattern_free(struct pattern *pattern) {
    pcre2_code_free((pcre2_code *)pattern);
}

/* ---- Matching ---- */

/* Runs before each item of a metered pattern. A long item is a long list of characters to try. */
static int spend(pcre2_callout_block *block, void *context) {
    enum { ITEM_BYTES_PER_UNIT = 64 };
    struct matcher *matcher = context;
    size_t position = block->current_position;
    size_t moved = max_u64(position, matcher->position) - min_u64(position, matcher->position);
    matcher->position = position;
    return effort_spend_matching(matcher->effort,
                                 1 + moved + block->next_item_length / ITEM_BYTES_PER_UNIT)
               ? 0
               : PCRE2_ERROR_CALLOUT;
}

struct matcher *matcher_create(const tare_allocator *allocator, struct effort *effort) {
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
    matcher->effort = effort;
    pcre2_set_callout(matcher->context, spend, matcher);
    pcre2_set_match_limit(matcher->context, UINT32_MAX);
    pcre2_set_heap_limit(matcher->context, MAX_MATCH_BYTES >> 10);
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
    matcher->position = from;
    int result = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text.start, text.bytes, from,
                             PCRE2_NO_UTF_CHECK, matcher->match, matcher->context);
    if (result == PCRE2_ERROR_NOMEMORY)
        return fail_memory(error, "encoding text");
    if (result < PCRE2_ERROR_NOMATCH && result != PCRE2_ERROR_CALLOUT)
        return fail(
            error, TARE_ERROR_BOUNDS,
            "the tokenizer's pattern recurses, or takes more than the limit of %s, on this text",
            size_text(MAX_MATCH_BYTES).text);
    *begin = result < 0 ? SIZE_MAX : matcher->offsets[0];
    *end = result < 0 ? SIZE_MAX : matcher->offsets[1];
    return TARE_OK;
}
