/* Tokenizers at and past the stated limits. Each test has a cap on memory, and one on CPU time that
 * work which is quadratic in these sizes would pass many times over. */
#include "tests/models/tokenizer/encoding.h"

#include <sys/resource.h>

enum { CPU_SECONDS = 10, TEXT_BYTES = 1 << 15 };

static void begin(void) {
    begin_files();
    test.max_held_bytes = 128 << 20;
    CHECK(setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}) == 0);
}

TestSuite(limits, .init = begin, .fini = end_files);

/* So many times a text, in which ' stands for " and, if it is repeated, # for its index. */
struct run {
    const char *text;
    size_t times;
};

static void write_runs(const char *path, const struct run *runs) {
    FILE *file = fopen(path, "wb");
    for (; runs->text; runs++)
        for (size_t i = 0; i < runs->times; i++)
            for (const char *next = runs->text; *next; next++)
                if (*next == '#' && runs->times > 1)
                    fprintf(file, "%zu", i);
                else
                    putc_unlocked(*next == '\'' ? '"' : *next, file);
    CHECK(fclose(file) == 0);
}

#define WRITE(path, ...) write_runs(path, (struct run[]){__VA_ARGS__, {0}})
#define BYTE_LEVEL "'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': false}"
#define MODEL "'model': {'vocab': {'a': 0, 'b': 1, 'ab': 2}, 'merges': []}"
/* Members of a tokenizer.json, which replace those above. */
#define JSON(...) WRITE("tokenizer.json", {"{" BYTE_LEVEL "," MODEL ",", 1}, __VA_ARGS__, {"}", 1})
#define REPLACE(from, to)                                                                          \
    "{'type': 'Replace', 'pattern': {'String': '" from "'}, 'content': '" to "'}"
#define SPLIT(kind, ...)                                                                           \
    JSON({"'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': 'Split', 'pattern':"   \
          " {'" kind "': '",                                                                       \
          1},                                                                                      \
         __VA_ARGS__, {"'}}, {'type': 'ByteLevel', 'use_regex': false}]}", 1})

/* Opens the folder, and encodes `part` over and over. */
static tare_status encode_repeated(const char *part, size_t bytes) {
    char *text = malloc(bytes);
    for (size_t i = 0, length = strlen(part); i < bytes; i++)
        text[i] = part[i % length];
    tare_tokenizer *tokenizer;
    tare_token *tokens = NULL;
    uint64_t count;
    tare_status status = tare_tokenizer_open(test.runtime, ".", &tokenizer, &test.error);
    if (!status)
        status =
            tare_tokenizer_encode(tokenizer, text, bytes, ALL_FLAGS, &tokens, &count, &test.error);
    tare_tokenizer_free_tokens(tokenizer, tokens);
    tare_tokenizer_release(tokenizer);
    free(text);
    return status;
}

#define OPENS() SUCCEEDS(encode_repeated("a", 1))
#define IS_REFUSED(status, words) FAILS(encode_repeated("a", 1), TARE_ERROR_##status, words)
#define GIVES_UP_ON(part, bytes)                                                                   \
    FAILS(encode_repeated(part, bytes), TARE_ERROR_BOUNDS, "256 steps a byte")
#define GIVES_UP(part) GIVES_UP_ON(part, TEXT_BYTES)

Test(limits, of_tokens) {
    JSON({"'model': {'merges': [], 'vocab': {'x': 2097151}}", 1});
    OPENS();
    JSON({"'model': {'merges': [], 'vocab': {'x': 2097152}}", 1});
    IS_REFUSED(FORMAT, "from 0 to 2097151");
    JSON({"'model': {'merges': [], 'vocab': {'", 1}, {"a", 4096}, {"': 3}}", 1});
    OPENS();
    JSON({"'model': {'merges': [], 'vocab': {'", 1}, {"a", 4097}, {"': 3}}", 1});
    IS_REFUSED(FORMAT, "4097 bytes; the limit is 4096");
    unlink("tokenizer.json");
    WRITE("vocab.txt", {"\n", (1 << 21) + 1});
    IS_REFUSED(FORMAT, "from 0 to 2097151");
}

Test(limits, of_merges) {
    WRITE("vocab.json", {"{'a': 0, 'b': 1, 'ab': 2}", 1});
    WRITE("config.json", {"{'model_type': 'gpt2'}", 1});
    WRITE("merges.txt", {"a b\n", (1 << 22) + 1});
    IS_REFUSED(FORMAT, "more merges than the limit of 4194304");
}

Test(limits, of_added_and_listed_tokens) {
    JSON({"'added_tokens': [", 1}, {"{'id': #, 'content': '<#>', 'special': true},", 50000},
         {"{'id': 50000, 'content': 'b'}]", 1});
    SUCCEEDS(encode_repeated("<4999", TEXT_BYTES));
    WRITE("config.json", {"{'eos_token_id': [", 1}, {"#,", 64}, {"64]}", 1});
    IS_REFUSED(FORMAT, "end tokens than the limit of 64");
    unlink("config.json");

    char token[4200], *end = stpcpy(token, "{'id': #, 'content': '#");
    memcpy((char *)memset(end, 'a', 4000) + 4000, "'},", sizeof "'},");
    test.max_held_bytes = 256 << 20;
    JSON({"'added_tokens': [", 1}, {token, 1100}, {"{}]", 1});
    IS_REFUSED(FORMAT, "added tokens are longer than the limit of 4.0 MiB");
    JSON({"'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'NFKC'}," REPLACE(
              "b", "cccccccccccc") "]},"
                                   "'added_tokens': [",
          1},
         {token, 200}, {"{}]", 1});
    IS_REFUSED(FORMAT, "added tokens beyond the limit of 64.0 MiB");
}

Test(limits, of_steps) {
    static const char steps[] = "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [",
                      last[] = "{'type': 'ByteLevel', 'add_prefix_space': false}]}";
    JSON({steps, 1}, {"{'type': 'Digits'},", 15}, {last, 1});
    OPENS();
    JSON({steps, 1}, {"{'type': 'Digits'},", 16}, {last, 1});
    IS_REFUSED(UNSUPPORTED, "the limit of 16");
    /* Each round makes a character 18, and two of those that character again. */
    JSON(
        {"'normalizer': {'type': 'Sequence', 'normalizers': [", 1},
        {"{'type': 'NFKD'}, {'type': 'Replace', 'pattern': {'String': ' '}, 'content': '\\ufdfa'},",
         2},
        {"{'type': 'NFKD'}]}", 1});
    IS_REFUSED(UNSUPPORTED, "beyond the limit of 300 times");
    JSON({"'normalizer': {'type': 'Sequence', 'normalizers': [", 1}, {REPLACE("a", "aa") ",", 8},
         {REPLACE("a", "aa") "]}", 1});
    IS_REFUSED(UNSUPPORTED, "beyond the limit of 300 times");
}

Test(limits, of_steps_lie_above_ordinary_normalisers) {
    static const char *const lists[] = {
        "{'type': 'NFKC'}, {'type': 'Lowercase'}", "{'type': 'NFKC'}," REPLACE(" ", "\\u2581"),
        "{'type': 'NFC'}, {'type': 'NFKC'}", "{'type': 'NFKC'}, {'type': 'BertNormalizer'}"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        JSON({"'normalizer': {'type': 'Sequence', 'normalizers': [", 1}, {lists[i], 1},
             {"]}, 'pre_tokenizer': {'type': 'Metaspace', 'replacement': '\\u2581'}", 1});
        OPENS();
    }
}

Test(limits, of_patterns) {
    SPLIT("Regex", {"a", 16385});
    IS_REFUSED(FORMAT, "from 1 to 16384");
    SPLIT("Regex", {"(", 300}, {")", 300});
    IS_REFUSED(UNSUPPORTED, "too deeply nested");
    SPLIT("Regex", {"a{999}|\\\\x{1234}", 1});
    OPENS();
    SPLIT("Regex", {"a{1000}", 1});
    IS_REFUSED(UNSUPPORTED, "count over the limit of 999");
    SPLIT("Regex", {"(?<=(a{40}){40})", 1});
    IS_REFUSED(UNSUPPORTED, "further behind than the limit of 999");
    SPLIT("Regex", {"(a+)\\\\1", 1});
    IS_REFUSED(UNSUPPORTED, "does not compile");
    SPLIT("Regex", {"(?<n>a+)\\\\1", 1});
    IS_REFUSED(UNSUPPORTED, "names a group");
    SPLIT("Regex", {"(a|b)*", 1});
    FAILS(encode_repeated("a", 1 << 20), TARE_ERROR_BOUNDS, "the limit of 32.0 MiB");
}

Test(limits, of_the_time_that_a_pattern_takes) {
    SPLIT("Regex", {"(a+)+\\\\d", 1});
    GIVES_UP_ON("a", 1024);
    SPLIT("Regex", {"a*b|.", 1});
    GIVES_UP("a");
    SUCCEEDS(encode_repeated("aaab", TEXT_BYTES));
    SPLIT("Regex", {"a+\\\\d", 1});
    GIVES_UP("a");
    SPLIT("String", {"a", 4000}, {"b'}}, {'type': 'Split', 'pattern': {'String': '", 1},
          {"a", 4000}, {"b", 1});
    GIVES_UP_ON("a", 3000);
    SPLIT("Regex", {"(?i)a", 1});
    SUCCEEDS(encode_repeated("a", 1 << 20));
}

/* The allowance grows as these patterns' work does, so a short run stands for the longest. */
Test(limits, let_published_patterns_through_a_long_run) {
    enum { RUN = 3000 };
    char text[RUN + 2] = {[RUN] = 'a'};
    SPLIT("Regex", {"\\\\s+$", 1});
    SUCCEEDS(encode_repeated(memset(text, ' ', RUN), RUN + 1));
    SPLIT("Regex", {"(?=(\\\\d{3})+(?!\\\\d))", 1});
    SUCCEEDS(encode_repeated(memset(text, '1', RUN), RUN + 1));
}

Test(limits, of_the_time_that_added_tokens_take) {
    JSON({"'added_tokens': [{'id': 3, 'content': '", 1}, {"a", 4000}, {"b'}]", 1});
    GIVES_UP("a");
    /* One takes all the white space after it, and the other goes back to its beginning. */
    JSON({"'added_tokens': [{'id': 3, 'content': ' ', 'rstrip': true}, {'id': 4, 'content': "
          "'\\n'}]",
          1});
    GIVES_UP(" \n");
    SUCCEEDS(encode_repeated(" ", TEXT_BYTES));
}

Test(limits, of_the_time_that_wordpiece_takes) {
    JSON(
        {"'pre_tokenizer': {'type': 'BertPreTokenizer'}, 'model': {'type': 'WordPiece', "
         "'unk_token': 'b', 'continuing_subword_prefix': '##', 'max_input_chars_per_word': 9999999,"
         "'vocab': {'a': 0, 'b': 1, '##a': 2, '##",
         1},
        {"a", 4000}, {"b': 3}}", 1});
    GIVES_UP("a");
    SUCCEEDS(encode_repeated("aaaaaaaaaaaaaaaaaaaaaaaa ", TEXT_BYTES));
}

Test(limits, of_the_time_that_unigram_takes) {
    JSON({"'pre_tokenizer': {'type': 'Metaspace', 'replacement': '\\u2581'}, 'model': {'unk_id': "
          "0, 'vocab': [['",
          1},
         {"a", 4000}, {"b', 0]]}", 1});
    GIVES_UP("a");
    SUCCEEDS(encode_repeated("aaaaaaaaaaaaaaaaaaaaaaaa ", TEXT_BYTES));
}
