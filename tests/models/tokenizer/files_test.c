/* What a tokenizer's files say beside its pieces, and files that are wrong. */
#include "models/tokenizer/tokenizer.h"
#include "tests/models/formats/gguf_writer.h"
#include "tests/models/tokenizer/encoding.h"

TestSuite(files, .init = begin_files, .fini = end_files);

/* A tokenizer.json with more members. Those replace its own, since the last of a name wins. */
static const char *with_json(const char *members, const char *model_members) {
    char text[2048];
    snprintf(
        text, sizeof text,
        "{'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': false}, 'model': {'vocab':"
        " {'a': 0, 'b': 1, 'ab': 2, '<a>': 3, '<b>': 4, '<c>': 5, '<d>': 6}, 'merges': ['a b']"
        "%s%s}%s%s}",
        *model_members ? "," : "", model_members, *members ? "," : "", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_text("tokenizer.json", text);
    return ".";
}

static const char *with_pattern(const char *pattern) {
    char members[512];
    snprintf(members, sizeof members,
             "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'Split', 'pattern':"
             " {'Regex': '%s'}}, {'type': 'ByteLevel'}]}",
             pattern);
    return with_json(members, "");
}

/* `more` settings follow. */
static void put_tokenizer(const char *model, const char *merge, uint64_t more) {
    static const char *const tokens[] = {"a", "b", "ab", "<a>", "<|im_end|>", "<b>", "[PAD6]"};
    static const uint8_t types[] = {1, 1, 1, 3, 4, 3, 5};
    put_header(3, 0, 4 + more);
    put_text("tokenizer.ggml.model", model);
    put_array("tokenizer.ggml.tokens", STRING, COUNT_OF(tokens));
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        put_string(tokens[i]);
    put_array("tokenizer.ggml.token_type", I32, COUNT_OF(types));
    for (size_t i = 0; i < COUNT_OF(types); i++)
        put(types[i], 4);
    put_array("tokenizer.ggml.merges", STRING, 1);
    put_string(merge);
}

static struct ids end_tokens(const tare_tokenizer *tokenizer) {
    const tare_tokenizer_info *info = tare_tokenizer_describe(tokenizer);
    struct ids ids = {.count = info->end_token_count};
    memcpy(ids.tokens, info->end_tokens, ids.count * sizeof *ids.tokens);
    return ids;
}

Test(files, gathers_special_tokens_from_a_folder) {
    write_text("config.json", "{\"bos_token_id\": 3, \"eos_token_id\": 5}");
    write_text("generation_config.json", "{\"eos_token_id\": [5, 6, 50256]}");
    write_text("tokenizer_config.json",
               "{\"eos_token\": {\"content\": \"<b>\"}, \"added_tokens_decoder\":"
               " {\"8\": {\"content\": \"<new>\", \"special\": true}}}");
    tare_tokenizer *tokenizer = opened(with_json("", ""));
    cr_assert_eq(tare_tokenizer_describe(tokenizer)->start_token, 3);
    cr_assert(same_ids(end_tokens(tokenizer), IDS(4, 5, 6)));
    cr_assert(same_ids(encoded(tokenizer, "ab<new><b>", 10, ALL_FLAGS), IDS(2, 8, 4)));
    cr_assert(tare_tokenizer_is_control(tokenizer, 4) && !tare_tokenizer_is_control(tokenizer, 2));
    cr_assert_str_eq(tare_tokenizer_bytes(tokenizer, 7, NULL), "");
    cr_assert_str_eq(tare_tokenizer_bytes(tokenizer, 8, NULL), "<new>");
    tare_tokenizer_release(tokenizer);
}

Test(files, applies_old_settings_to_a_sentencepiece_model) {
    cr_assert_eq(symlink(FIXTURE("pieces/tokenizer.model"), "tokenizer.model"), 0);
    tare_tokenizer *tokenizer = opened(".");
    cr_assert(same_ids(encoded(tokenizer, "</s>", 4, ALL_FLAGS), IDS(1, 2)));
    tare_tokenizer_release(tokenizer);

    write_text("tokenizer_config.json", "{\"add_bos_token\": false, \"add_eos_token\": true}");
    write_text("special_tokens_map.json", "{\"eos_token\": \"<stop>\"}");
    write_text("added_tokens.json", "{\"<stop>\": 600}");
    tokenizer = opened(".");
    cr_assert(same_ids(encoded(tokenizer, "<s><stop>", 9, ALL_FLAGS), IDS(1, 600, 600)));
    cr_assert(same_ids(end_tokens(tokenizer), IDS(600)));
    cr_assert_gt(encoded(tokenizer, "<stop>", 6, 0).count, 1);
    tare_tokenizer_release(tokenizer);
}

Test(files, gathers_special_tokens_from_gguf) {
    put_tokenizer("gpt2", "a b", 3);
    put_number("tokenizer.ggml.eos_token_id", U32, 3, 4);
    put_number("tokenizer.ggml.eot_token_id", U32, 5, 4);
    put_number("tokenizer.ggml.add_eos_token", BOOL, 1, 1);
    tare_tokenizer *tokenizer = opened(saved());
    cr_assert(strstr(test.warning, "names no pre-tokenizer"));
    cr_assert_eq(tare_tokenizer_describe(tokenizer)->start_token, TARE_NO_TOKEN);
    cr_assert(same_ids(end_tokens(tokenizer), IDS(3, 5, 4)));
    cr_assert(same_ids(encoded(tokenizer, "ab<|im_end|>", 12, ALL_FLAGS), IDS(2, 4, 3)));
    cr_assert(tare_tokenizer_is_control(tokenizer, 4));
    cr_assert_str_eq(tare_tokenizer_bytes(tokenizer, 6, NULL), "");
    tare_tokenizer_release(tokenizer);
}

Test(files, applies_settings_to_vocab_txt) {
    write_text("vocab.txt", "a\n\n<u>\n[CLS]\n[SEP]\n##b\nA\na\n");
    FAILS(try_tokenizer("."), TARE_ERROR_FORMAT, "vocab.txt: lacks its unk_token, '[UNK]'");
    write_text("special_tokens_map.json", "{\"unk_token\": \"<u>\"}");
    tare_tokenizer *tokenizer = opened(".");
    cr_assert(same_ids(encoded(tokenizer, "Ab abc", 6, ALL_FLAGS), IDS(3, 7, 5, 2, 4)));
    cr_assert_str_eq(tare_tokenizer_bytes(tokenizer, 7, NULL), " a");
    cr_assert_str_eq(tare_tokenizer_bytes(tokenizer, 5, NULL), "b");
    cr_assert(tare_tokenizer_is_control(tokenizer, 2));
    tare_tokenizer_release(tokenizer);

    write_text("tokenizer_config.json", "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}");
    FAILS(try_tokenizer("."), TARE_ERROR_UNSUPPORTED, "'BertJapaneseTokenizer'");
    write_text("tokenizer_config.json", "{}");
    write_text("vocab.txt", "a\ncaf\xE9\n");
    FAILS(try_tokenizer("."), TARE_ERROR_FORMAT, "line 2 is not UTF-8");
}

Test(files, refuses_by_name_what_json_asks_for) {
    static const char *const cases[][3] = {
        {"", "'type': 'WordLevel'", "tokenizer model 'WordLevel'"},
        {"", "'vocab': [['c', 0]], 'unk_id': 0", "Unigram with ByteLevel"},
        {"", "'vocab': [['c', 0]], 'byte_fallback': true", "model.byte_fallback"},
        {"", "'dropout': 0.1", "model.dropout"},
        {"", "'end_of_word_suffix': '</w>'", "model.end_of_word_suffix"},
        {"'normalizer': {'type': 'Nmt'}", "", "normaliser 'Nmt'"},
        {"'normalizer': {'type': 'Replace', 'pattern': {'Regex': ' +'}}", "", "pattern ' +'"},
        {"'pre_tokenizer': {'type': 'Whitespace'}", "", "pre-tokenizer 'Whitespace'"},
        {"'pre_tokenizer': {'type': 'Punctuation', 'behavior': 'Odd'}", "", "behaviour 'Odd'"},
        {"'pre_tokenizer': {'type': 'Metaspace', 'replacement': '_'}", "", "replacement '_'"},
        {"'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'ByteLevel'},"
         " {'type': 'Digits'}]}",
         "", "after it 'Digits'"},
        {"'pre_tokenizer': {'type': 'BertPreTokenizer'}", "", "only one of WordPiece and"},
        {"", "'type': 'WordPiece', 'continuing_subword_prefix': '@@'", "prefix '@@'"},
        {"'pre_tokenizer': null", "", "byte-level"},
        {"'post_processor': {'type': 'Novel'}", "", "post-processor 'Novel'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FAILS(try_tokenizer(with_json(cases[i][0], cases[i][1])), TARE_ERROR_UNSUPPORTED,
              cases[i][2]);
        CHECK(strstr(test.error.message, "./tokenizer.json: "));
    }
    FAILS(try_tokenizer(with_pattern("\\\\w+")), TARE_ERROR_UNSUPPORTED, "uses '\\w'");
    FAILS(try_tokenizer(with_pattern("a{1,3}+")), TARE_ERROR_UNSUPPORTED, "uses '}+'");
    FAILS(try_tokenizer(with_pattern("(a")), TARE_ERROR_UNSUPPORTED, "does not compile");
    SUCCEEDS(try_tokenizer(with_pattern("\\\\p{L}+")));
}

Test(files, refuses_damaged_json) {
    FAILS(try_tokenizer("."), TARE_ERROR_FILE, "has no tokenizer");
    FAILS(try_tokenizer(with_json("", "'merges': ['b a']")), TARE_ERROR_FORMAT,
          "the merge of 'b' and 'a' gives no token");
    FAILS(try_tokenizer(with_json("", "'merges': ['ab']")), TARE_ERROR_FORMAT, "is not a pair");
    FAILS(try_tokenizer(with_json("", "'merges': [7]")), TARE_ERROR_FORMAT, "is not a pair");
    FAILS(try_tokenizer(with_json("", "'vocab': {'x': 4000000000}")), TARE_ERROR_FORMAT,
          "the id of token 'x'");
    FAILS(try_tokenizer(
              with_json("'post_processor': {'type': 'BertProcessing', 'cls': ['x', 9]}", "")),
          TARE_ERROR_FORMAT, "adds a token that it lacks");
    static const char *const cases[][3] = {
        {"", "'vocab': [['c']]", "piece 7 is not a text and a score"},
        {"", "'vocab': [['c', 0]], 'unk_id': 8", "unk_id names no token"},
        {"", "'vocab': [['c', 0]], 'type': 'BPE'", "scores to the pieces of the model 'BPE'"},
        {"", "'vocab': [['c', 0]], 'vocab': {'d': 99}", "two vocabularies"},
        {"'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'BAAAAA=='}", "",
         "charsmap is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS(try_tokenizer(with_json(cases[i][0], cases[i][1])), TARE_ERROR_FORMAT, cases[i][2]);
}

Test(files, refuses_by_name_what_gguf_asks_for) {
    put_tokenizer("t5", "a b", 0);
    FAILS(try_tokenizer(saved()), TARE_ERROR_UNSUPPORTED, "model.gguf: has the tokenizer 't5'");
    put_tokenizer("gpt2", "a b", 1);
    put_text("tokenizer.ggml.pre", "novel");
    FAILS(try_tokenizer(saved()), TARE_ERROR_UNSUPPORTED, "pre-tokenizer 'novel'");
    put_tokenizer("gpt2", "b a", 0);
    FAILS(try_tokenizer(saved()), TARE_ERROR_FORMAT, "gives no token");
    put_tokenizer("llama", "", 1);
    put_array("tokenizer.ggml.scores", F32, 0);
    FAILS(try_tokenizer(saved()), TARE_ERROR_FORMAT, "scores has 0 items for 7 tokens");
    put_header(3, 0, 0);
    FAILS(try_tokenizer(saved()), TARE_ERROR_FORMAT, "holds no tokenizer");
}

Test(files, refuses_other_sentencepiece_models) {
    /* One piece, and empty settings, whose defaults are not LLaMA's. */
    write_bytes("tokenizer.model", "\x0A\x03\x0A\x01x\x12\x00\x1A\x00", 9);
    FAILS(try_tokenizer("."), TARE_ERROR_UNSUPPORTED, "tokenizer.model: uses the unigram model");
    write_bytes("tokenizer.model", "\x0A\x03\x0A\x01x\x12\x02\x18\x02\x1A\x00", 11);
    FAILS(try_tokenizer("."), TARE_ERROR_UNSUPPORTED, "remove_extra_whitespaces");
    write_text("tokenizer.model", "IQ== 0\nIg== 1\n");
    FAILS(try_tokenizer("."), TARE_ERROR_FORMAT, "is not a SentencePiece model");
}

static void copy_here(const char *path, size_t *bytes) {
    char *data = read_bytes(path, bytes);
    write_bytes(basename(path), data, *bytes);
    free(data);
}

Test(files, notices_a_cut_at_any_length) {
    size_t bytes;
    put_tokenizer("gpt2", "a b", 0);
    saved();
    with_json("'added_tokens': [{'id': 3, 'content': '<a>', 'special': true}]", "");
    copy_here(FIXTURE("pieces-unknown/tokenizer.model"), &bytes);
    static const char *const names[] = {"model.gguf", "tokenizer.json", "tokenizer.model"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SUCCEEDS(try_tokenizer(names[i]));
        free(read_bytes(names[i], &bytes));
        while (--bytes > 0) {
            CHECK(truncate(names[i], (off_t)bytes) == 0);
            FAILS(try_tokenizer(names[i]), TARE_ERROR_FORMAT, "is cut short");
        }
        unlink(names[i]);
    }
}

Test(files, survives_damage) {
    static const char *const paths[] = {
        FIXTURE("added/tokenizer.json"),      FIXTURE("llama-legacy/tokenizer.json"),
        FIXTURE("qwen2/tokenizer.gguf"),      FIXTURE("pieces/tokenizer.gguf"),
        FIXTURE("pieces/tokenizer.model"),    FIXTURE("bert-uncased/tokenizer.json"),
        FIXTURE("bert-cased/tokenizer.gguf"), FIXTURE("vocab-txt/vocab.txt"),
        FIXTURE("unigram/tokenizer.json")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        size_t bytes;
        copy_here(paths[i], &bytes);
        damage_each_byte(basename(paths[i]), 61, try_tokenizer, basename(paths[i]));
        unlink(basename(paths[i]));
    }
}

Test(files, survives_refused_memory) {
    static const char *const paths[] = {
        FIXTURE("added"),
        FIXTURE("splits"),
        FIXTURE("metaspace-split"),
        FIXTURE("pieces"),
        FIXTURE("vocab-merges"),
        FIXTURE("unigram-squeezed"),
        FIXTURE("bert-uncased"),
        FIXTURE("vocab-txt"),
        FIXTURE("bert-cased/tokenizer.gguf"),
        FIXTURE("qwen2/tokenizer.gguf"),
        FIXTURE("pieces/tokenizer.gguf"),
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        refuse_each_allocation(try_tokenizer, paths[i]);
}

Test(files, counts_the_memory_that_it_holds) {
    uint64_t before = test.held_bytes;
    tare_tokenizer *tokenizer = opened(FIXTURE("added"));
    cr_assert_eq(tokenizer_held_bytes(tokenizer), test.held_bytes - before);
    cr_assert_gt(tokenizer_peak_bytes(tokenizer), tokenizer_held_bytes(tokenizer));
    tare_tokenizer_release(tokenizer);
}
