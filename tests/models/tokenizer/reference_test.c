/* The ids that other programs give. */
#include "models/formats/json.h"
#include "tests/models/tokenizer/encoding.h"

#include <limits.h>

TestSuite(reference, .init = begin_files, .fini = end_files);

static void append_ids(struct ids *ids, const struct value *list) {
    for (uint32_t i = 0; value_item(list, i); i++)
        ids->tokens[ids->count++] = (tare_token)list->items[i].integer;
}

/* Whether the ids still tell what the text was. SentencePiece writes a space as METASPACE, and may
 * put one after an added token. */
static bool is_reversible(const char *folder, struct text text) {
    const char *name = strrchr(folder, '/') + 1;
    if (strcmp(name, "pieces") == 0 || strcmp(name, "llama-legacy") == 0)
        return !memmem(text.start, text.bytes, METASPACE, METASPACE_BYTES) &&
               !memchr(text.start, '<', text.bytes);
    return strcmp(name, "gpt-2") == 0 || strcmp(name, "llama-bpe") == 0;
}

/* See scripts/make_tokenizer_fixtures.py. */
static void compare(const char *folder, const char *path) {
    struct region region = {.allocator = tare_runtime_allocator(test.runtime)};
    struct value root;
    struct value expected;
    SUCCEEDS(json_read_file((struct place){test.runtime, FIXTURE(""), NULL}, "texts.json", NULL,
                            &region, &root, &test.error));
    SUCCEEDS(json_read_file((struct place){test.runtime, folder, NULL}, "expected.json", NULL,
                            &region, &expected, &test.error));
    const struct value *texts = value_member(&root, "texts");
    cr_assert(texts->count > 30 && texts->count == value_member(&expected, "plain")->count);

    tare_tokenizer *tokenizer = opened(path);
    for (uint32_t i = 0; i < texts->count; i++) {
        const struct value *text = &texts->items[i];
        const struct value *plain = value_item(value_member(&expected, "plain"), i);
        const struct value *special = value_item(value_member(&expected, "special"), i);
        struct ids ids = {0};
        append_ids(&ids, plain);
        cr_expect(same_ids(encoded(tokenizer, text->string, text->count, 0), ids),
                  "%s, text %u: %s", path, i, text->string);
        if (is_reversible(folder, text_of_value(text)))
            expect_decoded(tokenizer, ids, 0, text_of_value(text));
        if (!special)
            continue;
        ids.count = 0;
        append_ids(&ids, special);
        if (special->kind == VALUE_NULL) {
            append_ids(&ids, value_member(&expected, "before"));
            append_ids(&ids, plain);
            append_ids(&ids, value_member(&expected, "after"));
        }
        cr_expect(same_ids(encoded(tokenizer, text->string, text->count, ALL_FLAGS), ids),
                  "%s, text %u with special tokens: %s", path, i, text->string);
    }
    tare_tokenizer_release(tokenizer);
    region_free(&region);
}

#define COMPARE(name) compare(FIXTURE(name), FIXTURE(name))
#define COMPARE_GGUF(name) compare(FIXTURE(name), FIXTURE(name "/tokenizer.gguf"))

Test(reference, byte_level_from_json) {
    COMPARE("gpt-2");
    COMPARE("smollm");
    COMPARE("llama-bpe");
    COMPARE("qwen2");
    COMPARE("added");
    COMPARE("splits");
    COMPARE("vocab-merges");
}

Test(reference, sentencepiece_from_json) {
    COMPARE("llama-legacy");
    COMPARE("metaspace-first");
    COMPARE("metaspace-split");
}

Test(reference, sentencepiece_from_its_model) {
    COMPARE("pieces");
    COMPARE("pieces-unknown");
}

Test(reference, unigram) {
    COMPARE("unigram");
    COMPARE("unigram-squeezed");
}

Test(reference, wordpiece) {
    COMPARE("bert-uncased");
    COMPARE("bert-cased");
    COMPARE("bert-options");
    COMPARE("vocab-txt");
}

Test(reference, from_gguf) {
    COMPARE_GGUF("bert-uncased");
    COMPARE_GGUF("bert-cased");
    COMPARE_GGUF("gpt-2");
    COMPARE_GGUF("smollm");
    COMPARE_GGUF("llama-bpe");
    COMPARE_GGUF("qwen2");
    COMPARE_GGUF("pieces");
}

Test(reference, merges_saved_on_windows) {
    size_t bytes;
    char *merges = read_bytes(FIXTURE("vocab-merges/merges.txt"), &bytes);
    FILE *file = fopen("merges.txt", "wb");
    fputs("\xEF\xBB\xBF", file);
    /* The blank lines carry the merges over the end of the first chunk that is read. */
    for (char *rest = merges, *line; (line = strsep(&rest, "\n")) && *line;) {
        for (int i = 0; line != merges && i < 150; i++)
            fputs(i % 2 ? " \r" : "\r\n", file);
        fputs(line, file);
    }
    fclose(file);
    free(merges);
    cr_assert(symlink(FIXTURE("vocab-merges/vocab.json"), "vocab.json") == 0 &&
              symlink(FIXTURE("vocab-merges/tokenizer_config.json"), "tokenizer_config.json") == 0);
    compare(FIXTURE("vocab-merges"), ".");
}

Test(reference, vocab_txt_saved_on_windows) {
    size_t bytes;
    char *pieces = read_bytes(FIXTURE("vocab-txt/vocab.txt"), &bytes);
    FILE *file = fopen("vocab.txt", "wb");
    fputs("\xEF\xBB\xBF", file);
    for (char *rest = pieces, *line; (line = strsep(&rest, "\n")) && *line;)
        fprintf(file, "%s%s", line == pieces ? "" : " \r\n", line);
    fclose(file);
    free(pieces);
    cr_assert(symlink(FIXTURE("vocab-txt/tokenizer_config.json"), "tokenizer_config.json") == 0);
    compare(FIXTURE("vocab-txt"), ".");
}

/* NAME.inp holds texts, each ended by a marker, and NAME.out a line of ids for each. */
static void compare_cases(const char *folder, const char *name) {
    static const char marker[] = "\n__ggml_vocab_test__\n";
    char path[PATH_MAX];
    size_t bytes;
    snprintf(path, sizeof path, "%s/%s.inp", folder, name);
    char *texts = read_bytes(path, &bytes);
    snprintf(path, sizeof path, "%s/%s.out", folder, name);
    char *lines = read_bytes(path, &bytes);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    tare_tokenizer *tokenizer = opened(path);

    char *rest = lines;
    for (char *text = texts, *end; (end = strstr(text, marker)); text = end + sizeof marker - 1) {
        char *line = strsep(&rest, "\n");
        struct ids ids = {0};
        CHECK(line);
        while (strpbrk(line, "0123456789"))
            ids.tokens[ids.count++] = (tare_token)strtol(line, &line, 10);
        cr_expect(same_ids(encoded(tokenizer, text, (size_t)(end - text), 0), ids), "%s: %.*s",
                  name, (int)(end - text), text);
    }
    CHECK(rest != lines && rest && !*rest, "some ids have no text");
    tare_tokenizer_release(tokenizer);
    free(texts);
    free(lines);
}

Test(reference, published_vocabularies) {
    const char *folder = getenv("TARE_VOCAB_CASES");
    if (!folder)
        cr_skip_test("set TARE_VOCAB_CASES to the absolute path of llama.cpp's vocabulary cases");
    compare_cases(folder, "ggml-vocab-gpt-2.gguf");
    compare_cases(folder, "ggml-vocab-llama-spm.gguf");
    compare_cases(folder, "ggml-vocab-bert-bge.gguf");
}
