#include "models/tokenizer/presets.h"

#include "support/numbers.h"

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SPACES "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CJK "[\\x{4E00}-\\x{9FA5}\\x{800}-\\x{4E00}\\x{AC00}-\\x{D7FF}]+"

/* GPT-4's pattern and GPT-4o's, which their heirs vary in how many digits make a word. */
#define GPT4(digits) CONTRACTION "|" LEAD "\\p{L}+|" digits "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*" SPACES
#define GPT4O(ending, digits)                                                                      \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" digits                 \
               "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*" SPACES

static const struct preset PRESETS[] = {
    {{"gpt-2", "phi-2", "jais", "roberta-bpe", "mellum"}, 0, {PATTERN_GPT2}},
    {{"mpt", "olmo"}, PRESET_NFC, {PATTERN_GPT2}},
    {{"starcoder", "smollm", "refact", "codeshell", "command-r", "exaone", "minerva-7b"},
     0,
     {PATTERN_DIGIT, PATTERN_GPT2}},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3"},
     PRESET_WHOLE_WORDS | PRESET_ADDS_START,
     {GPT4("\\p{N}{1,3}")}},
    {{"dbrx", "smaug-bpe"}, 0, {GPT4("\\p{N}{1,3}")}},
    {{"qwen2", "deepseek-r1-qwen"}, PRESET_NFC, {GPT4("\\p{N}")}},
    {{"stablelm2", "megrez"}, 0, {GPT4("\\p{N}")}},
    {{"tekken", "pixtral"}, PRESET_WHOLE_WORDS | PRESET_ADDS_START, {GPT4O("", "\\p{N}")}},
    {{"gpt-4o"}, 0, {GPT4O(CONTRACTION "?", "\\p{N}{1,3}")}},
    {{"deepseek-coder"}, 0, {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", CJK, PATTERN_DIGIT}},
    {{"falcon"}, 0, {"[\\p{P}$+<=>^~|`]+", PATTERN_GPT2, "[0-9]{3}"}},
    {{"default"}, 0, {"[\\p{P}$+<=>^~|]+", PATTERN_GPT2, "\\p{N}+", "[0-9]{3}"}},
};

const struct preset *preset_find(const char *name) {
    for (const struct preset *preset = PRESETS; preset < PRESETS + COUNT_OF(PRESETS); preset++)
        for (size_t i = 0; i < COUNT_OF(preset->names) && preset->names[i]; i++)
            if (strcmp(preset->names[i], name) == 0)
                return preset;
    return NULL;
}

bool preset_has_pattern(struct text pattern) {
    for (const struct preset *preset = PRESETS; preset < PRESETS + COUNT_OF(PRESETS); preset++)
        for (size_t i = 0; i < COUNT_OF(preset->patterns) && preset->patterns[i]; i++)
            if (text_equals(text_of(preset->patterns[i]), pattern))
                return true;
    return false;
}

tare_status preset_add_steps(const struct preset *preset, struct steps *steps, tare_error *error) {
    tare_status status =
        preset->flags & PRESET_NFC ? steps_add_form(steps, FORM_NFC, error) : TARE_OK;
    steps->normalizer_count = steps->count;
    for (size_t i = 0; !status && i < COUNT_OF(preset->patterns) && preset->patterns[i]; i++)
        status =
            steps_add_split(steps, &(struct split){.pattern = text_of(preset->patterns[i])}, error);
    return status;
}
