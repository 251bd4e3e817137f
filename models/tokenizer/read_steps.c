/* The normaliser and pre-tokenizer of a tokenizer.json, as steps. */
#include "models/tokenizer/folder.h"
#include "models/tokenizer/presets.h"
#include "support/error.h"
#include "support/numbers.h"

struct translation {
    const struct folder *folder;
    struct steps *steps;
    bool has_words;
    bool has_byte_level;
    bool has_metaspace;
    tare_error *error;
};

/* The index of the name that a value equals, or -1. */
static int find_name(const struct value *value, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (value_equals(value, names[i]))
            return (int)i;
    return -1;
}

static tare_status refuse(const struct translation *translation, const char *what,
                          const struct value *name) {
    return fail(translation->error, TARE_ERROR_UNSUPPORTED,
                "has the %s '%s', which tare does not support", what, text_of_value(name).start);
}

static tare_status add_replace(struct translation *translation, struct text from, struct text to) {
    if (text_equals(from, text_of(" ")) && text_equals(to, text_of(METASPACE)))
        translation->has_metaspace = true;
    return steps_add_replace(translation->steps, from, to, translation->error);
}

static tare_status read_replace(struct translation *translation, const struct value *record) {
    const struct value *pattern = value_find(record, "pattern.Regex");
    struct text to = text_of_value(value_member(record, "content"));
    if (!pattern)
        return add_replace(translation, text_of_value(value_find(record, "pattern.String")), to);
    return value_equals(pattern, " {2,}")
               ? steps_add_squeeze(translation->steps, to, translation->error)
               : refuse(translation, "normaliser that replaces the pattern", pattern);
}

static tare_status read_normalizer(struct translation *translation, const struct value *record) {
    static const char *const forms[] = {
        [FORM_NFC] = "NFC", [FORM_NFD] = "NFD", [FORM_NFKC] = "NFKC", [FORM_NFKD] = "NFKD"};
    const struct value *type = value_member(record, "type");
    int form = find_name(type, forms, COUNT_OF(forms));
    if (form >= 0)
        return steps_add_form(translation->steps, (enum normal_form)form, translation->error);
    if (value_equals(type, "BertNormalizer"))
        return wordpiece_add_normalizer(translation->steps,
                                        folder_bert_normalizer(translation->folder, record),
                                        translation->error);
    if (value_equals(type, "Lowercase"))
        return steps_add_map(translation->steps, MAP_LOWER, translation->error);
    if (value_equals(type, "Precompiled"))
        return steps_add_charmap(translation->steps,
                                 text_of_value(value_member(record, "precompiled_charsmap")),
                                 translation->error);
    if (value_equals(type, "Strip"))
        return steps_add_strip(
            translation->steps, value_boolean(value_member(record, "strip_left"), true),
            value_boolean(value_member(record, "strip_right"), true), translation->error);
    if (value_equals(type, "Prepend"))
        return steps_add_prefix(translation->steps, text_of_value(value_member(record, "prepend")),
                                PREFIX_ALWAYS, translation->error);
    if (value_equals(type, "Replace"))
        return read_replace(translation, record);
    if (!value_equals(type, "Sequence"))
        return refuse(translation, "normaliser", type);
    const struct value *list = value_member(record, "normalizers");
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && value_item(list, i); i++)
        status = read_normalizer(translation, &list->items[i]);
    return status;
}

/* `behavior` overrides the split's rule, unless it is null. */
static tare_status add_split(const struct translation *translation, struct split split,
                             const struct value *behavior) {
    static const char *const rules[] = {
        [SPLIT_ISOLATED] = "Isolated",
        [SPLIT_REMOVED] = "Removed",
        [SPLIT_WITH_PREVIOUS] = "MergedWithPrevious",
        [SPLIT_WITH_NEXT] = "MergedWithNext",
        [SPLIT_CONTIGUOUS] = "Contiguous",
    };
    int rule = behavior ? find_name(behavior, rules, COUNT_OF(rules)) : (int)split.rule;
    if (rule < 0)
        return refuse(translation, "split behaviour", behavior);
    split.rule = (enum split_rule)rule;
    return steps_add_split(translation->steps, &split, translation->error);
}

static tare_status read_split(const struct translation *translation, const struct value *record) {
    const struct value *literal = value_find(record, "pattern.String");
    struct text pattern = text_of_value(literal ? literal : value_find(record, "pattern.Regex"));
    bool is_quick = literal ? pattern.bytes <= MAX_STEP_TEXT_BYTES : preset_has_pattern(pattern);
    struct split split = {
        .pattern = pattern,
        .flags = (literal ? PATTERN_LITERAL : 0) | (is_quick ? 0 : PATTERN_METERED),
        .is_inverted = value_boolean(value_member(record, "invert"), false),
    };
    return add_split(translation, split, value_member(record, "behavior"));
}

static tare_status read_byte_level(struct translation *translation, const struct value *record) {
    translation->has_byte_level = true;
    tare_status status = TARE_OK;
    if (value_boolean(value_member(record, "add_prefix_space"), true))
        status = steps_add_prefix(translation->steps, text_of(" "), PREFIX_IF_MISSING,
                                  translation->error);
    if (!status && value_boolean(value_member(record, "use_regex"), true))
        status = add_split(translation, (struct split){.pattern = text_of(PATTERN_GPT2)}, NULL);
    return status;
}

static tare_status read_metaspace(struct translation *translation, const struct value *record) {
    const struct value *replacement = value_member(record, "replacement");
    const struct value *scheme = value_member(record, "prepend_scheme");
    struct text space = text_of(METASPACE);
    if (!value_equals(replacement, METASPACE))
        return refuse(translation, "Metaspace replacement", replacement);
    bool is_first = value_equals(scheme, "first");
    bool is_never = value_equals(scheme, "never");
    if (scheme && !is_first && !is_never && !value_equals(scheme, "always"))
        return refuse(translation, "prepend_scheme", scheme);

    tare_status status = add_replace(translation, text_of(" "), space);
    if (!status && !is_never && value_boolean(value_member(record, "add_prefix_space"), true))
        status = steps_add_prefix(translation->steps, space,
                                  is_first ? PREFIX_IF_MISSING_AT_START : PREFIX_IF_MISSING,
                                  translation->error);
    if (!status && value_boolean(value_member(record, "split"), true))
        status = add_split(translation,
                           (struct split){space, PATTERN_LITERAL, .rule = SPLIT_WITH_NEXT}, NULL);
    return status;
}

static tare_status read_pre_tokenizer(struct translation *translation, const struct value *record) {
    const struct value *type = value_member(record, "type");
    if (value_equals(type, "Sequence")) {
        const struct value *list = value_member(record, "pretokenizers");
        tare_status status = TARE_OK;
        for (uint32_t i = 0; !status && value_item(list, i); i++)
            status = read_pre_tokenizer(translation, &list->items[i]);
        return status;
    }
    /* It would see each byte as the character that spells it, and the steps here see the text. */
    if (translation->has_byte_level)
        return refuse(translation, "pre-tokenizer ByteLevel and after it", type);
    if (value_equals(type, "ByteLevel"))
        return read_byte_level(translation, record);
    if (value_equals(type, "BertPreTokenizer")) {
        translation->has_words = true;
        return steps_add_words(translation->steps, translation->error);
    }
    if (value_equals(type, "Metaspace"))
        return read_metaspace(translation, record);
    if (value_equals(type, "Split"))
        return read_split(translation, record);
    if (value_equals(type, "WhitespaceSplit"))
        return add_split(translation, (struct split){text_of("\\s+"), .rule = SPLIT_REMOVED}, NULL);
    if (value_equals(type, "Punctuation"))
        return add_split(translation, (struct split){.pattern = text_of("[\\p{P}$+<=>^`|~]")},
                         value_member(record, "behavior"));
    if (!value_equals(type, "Digits"))
        return refuse(translation, "pre-tokenizer", type);
    bool each = value_boolean(value_member(record, "individual_digits"), false);
    return add_split(
        translation,
        (struct split){text_of(PATTERN_DIGIT), .rule = each ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS},
        NULL);
}

tare_status folder_read_steps(struct folder *folder, const struct value *root,
                              enum spelling *spelling, tare_error *error) {
    struct steps *steps = &folder->tokenizer->steps;
    struct translation translation = {.folder = folder, .steps = steps, .error = error};
    const struct value *normalizer = value_member(root, "normalizer");
    const struct value *pre_tokenizer = value_member(root, "pre_tokenizer");
    tare_status status = normalizer ? read_normalizer(&translation, normalizer) : TARE_OK;
    steps->normalizer_count = steps->count;
    if (!status && pre_tokenizer)
        status = read_pre_tokenizer(&translation, pre_tokenizer);
    if (!status &&
        translation.has_byte_level + translation.has_metaspace + translation.has_words != 1)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "must either be byte-level, write spaces as U+2581 or have BertPreTokenizer, "
                    "for tare to support it");
    *spelling = translation.has_byte_level ? SPELLING_BYTES
                : translation.has_words    ? SPELLING_CONTINUED
                                           : SPELLING_CHARACTERS;
    return status;
}
