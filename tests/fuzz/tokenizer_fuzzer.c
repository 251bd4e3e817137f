/* Tokenizers. An input is a tokenizer's files and then a text, as one more file; or else a byte
 * that chooses one of the fixtures, and a text. */
#include "models/tokenizer/parts.h"
#include "models/tokenizer/text_stream.h"
#include "support/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <tare/chat.h>

#define FIXTURES "tests/models/tokenizer/fixtures/"

static const char *const NAMES[] = {
    "gpt-2", "llama-bpe", "qwen2", "smollm", "splits", "added", "llama-legacy", "metaspace-first",
    "metaspace-split", "bert-uncased", "bert-options", "unigram", "unigram-squeezed",
    /* The rest have no tokenizer.json. */
    "pieces", "pieces-unknown", "pieces/tokenizer.gguf", "vocab-merges", "vocab-txt"};
enum { JSON_COUNT = 13 };
static tare_tokenizer *fixtures[COUNT_OF(NAMES)];

static const char SAMPLE[] = "ab a's <s>A\xCC\x81 12\n\xE5\xA4\xA9 <tool> [SEP]<|im_end|>";

static void set_up(void) {
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, FIXTURES "%s", NAMES[i]);
        FUZZ_REQUIRE(!tare_tokenizer_open(fuzz_runtime, path, &fixtures[i], &fuzz_error));
    }
}

/* ---- Seeds ---- */

static void seed_with(tare_memory_file first, tare_memory_file second, const char *config) {
    FUZZ_SEED(fuzz_text("tokenizer_config.json", config), first, second, fuzz_text("text", SAMPLE));
}

static const char CONFIG[] =
    "{\"tokenizer_class\":\"GPT2Tokenizer\",\"bos_token\":\"<s>\",\"add_bos_token\":true,"
    "\"added_tokens_decoder\":{\"9\":{\"content\":\"<s>\",\"lstrip\":true}},"
    "\"chat_template\":[{\"name\":\"default\",\"template\":\"a\"}]}";
static const char VOCABULARY[] = "{\"a\":0,\"b\":1,\"ab\":2,\"\\u0120\":3,\"\\u2581\":4,\"##b\":5,"
                                 "\"[UNK]\":6,\"<0x0A>\":7,\"<unk>\":8}";

static const char SCORED[] = "[[\"<?>\",0],[\"a\",-1.5],[\"ab\",-2],[\"\\u2581a\",-1]]";

/* What the fixtures lack. */
static const char STEPS[] =
    "{\"model\":{\"vocab\":{\"a\":0,\"b\":1,\"ab\":2},\"merges\":[\"a b\"]},"
    "\"added_tokens\":[{\"id\":3,\"content\":\"<tool>\",\"rstrip\":true,\"lstrip\":true}],"
    "\"normalizer\":{\"type\":\"Sequence\",\"normalizers\":[{\"type\":\"Lowercase\"},"
    "{\"type\":\"NFKC\"}]},\"pre_tokenizer\":{\"type\":\"Sequence\",\"pretokenizers\":["
    "{\"type\":\"Split\",\"pattern\":{\"Regex\":\"(a+)+b|(?<=a{1})\"}},{\"type\":\"ByteLevel\"}]}}";

/* A fixture's settings, around a vocabulary that is too small to take up the mutations. */
static void seed_json(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, FIXTURES "%s/tokenizer.json", name);
    json_t *root = json_load_file(path, 0, NULL), *model = json_object_get(root, "model");
    bool is_scored = json_is_array(json_object_get(model, "vocab"));
    json_object_set_new(model, "vocab", json_loads(is_scored ? SCORED : VOCABULARY, 0, NULL));
    json_object_set_new(model, "merges", json_pack("[[ss]s]", "a", "b", "a b"));
    json_object_del(root, "decoder");
    char *text = json_dumps(root, JSON_COMPACT);
    FUZZ_REQUIRE(model && text);
    seed_with(fuzz_text("tokenizer.json", text), fuzz_text("config.json", "{\"eos_token_id\":[1]}"),
              "{}");
    free(text);
    json_decref(root);
}

enum { GGUF_INTEGER = 5, GGUF_FLOAT = 6, GGUF_STRING = 8, GGUF_ARRAY = 9 };

static void put_number(FILE *stream, uint64_t number, size_t bytes) {
    fwrite(&number, bytes, 1, stream);
}

static void put_string(FILE *stream, const char *prefix, const char *text) {
    put_number(stream, strlen(prefix) + strlen(text), 8);
    fprintf(stream, "%s%s", prefix, text);
}

static void put_key(FILE *stream, const char *name, uint32_t type, uint64_t item_count) {
    put_string(stream, "tokenizer.", name);
    if (item_count)
        put_number(stream, GGUF_ARRAY, 4);
    put_number(stream, type, 4);
    if (item_count)
        put_number(stream, item_count, 8);
}

static void seed_gguf(const char *model, const char *preset) {
    static const struct {
        const char *text;
        int type;
    } tokens[] = {{"[UNK]", 2}, {"[CLS]", 3},       {"[SEP]", 3},  {"a", 1},          {"b", 1},
                  {"ab", 1},    {METASPACE "a", 1}, {"<0x0A>", 6}, {"<|im_end|>", 4}, {"ab", 1}};
    const char *const strings[][2] = {
        {"ggml.model", model}, {"ggml.pre", preset}, {"chat_template", "a"}};
    char *data;
    size_t bytes, count = COUNT_OF(tokens);
    FILE *stream = open_memstream(&data, &bytes);
    fputs("GGUF", stream);
    put_number(stream, 3, 4);
    put_number(stream, 0, 8);
    put_number(stream, COUNT_OF(strings) + 5, 8);
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        put_key(stream, strings[i][0], GGUF_STRING, 0);
        put_string(stream, "", strings[i][1]);
    }
    put_key(stream, "ggml.tokens", GGUF_STRING, count);
    for (size_t i = 0; i < count; i++)
        put_string(stream, "", tokens[i].text);
    put_key(stream, "ggml.token_type", GGUF_INTEGER, count);
    for (size_t i = 0; i < count; i++)
        put_number(stream, tokens[i].type, 4);
    put_key(stream, "ggml.scores", GGUF_FLOAT, count);
    for (size_t i = 0; i < count; i++)
        put_number(stream, i, 4);
    put_key(stream, "ggml.merges", GGUF_STRING, 1);
    put_string(stream, "", "a b");
    put_key(stream, "ggml.eos_token_id", GGUF_INTEGER, 0);
    put_number(stream, 2, 4);
    fclose(stream);
    FUZZ_SEED({strdup("a.gguf"), data, bytes}, fuzz_text("text", SAMPLE));
}

static void seed(void) {
    /* A control piece, a byte, three normal ones with a score, and the settings of LLaMA. */
    static const char pieces[] = "\x0A\x07\x0A\x03<s>\x18\x03"
                                 "\x0A\x0A\x0A\x06<0x0A>\x18\x06"
                                 "\x0A\x03\x0A\x01\x61\x0A\x03\x0A\x01\x62"
                                 "\x0A\x09\x0A\x02\x61\x62\x15\x00\x00\x80\xBF"
                                 "\x12\x02\x18\x02\x1A\x02\x20\x00";
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char input[1 + sizeof SAMPLE];
        fuzz_seed(input, snprintf(input, sizeof input, "%c%s", (int)i, SAMPLE));
        if (i < JSON_COUNT)
            seed_json(NAMES[i]);
    }
    seed_with(fuzz_text("tokenizer.json", STEPS),
              fuzz_text("special_tokens_map.json", "{\"additional_special_tokens\":[\"ab\"]}"),
              "{}");
    seed_gguf("gpt2", "llama-bpe");
    seed_gguf("gpt2", "deepseek-coder");
    seed_gguf("llama", "");
    seed_gguf("bert", "");
    seed_with((tare_memory_file){strdup("tokenizer.model"),
                                 memcpy(malloc(sizeof pieces), pieces, sizeof pieces),
                                 sizeof pieces - 1},
              fuzz_text("added_tokens.json", "{\"<tool>\":5}"), "{}");
    seed_with(fuzz_text("vocab.json", VOCABULARY), fuzz_text("merges.txt", "#version\na b\r\n"),
              CONFIG);
    seed_with(fuzz_text("vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\n##b\n"),
              fuzz_text("chat_template.jinja", "a"), "{\"additional_special_tokens\":[\"a\"]}");
}

/* ---- What must hold ---- */

/* Whether nothing may change or drop any of this text. */
static bool is_lossless(const tare_tokenizer *tokenizer, struct text text) {
    const struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    for (uint32_t i = 0; i < tokenizer->steps.count; i++)
        if (tokenizer->steps.list[i].kind != STEP_SPLIT ||
            tokenizer->steps.list[i].split_rule == SPLIT_REMOVED)
            return false;
    for (size_t i = 0; i < text.bytes; i++) {
        uint8_t byte = (uint8_t)text.start[i];
        if (vocabulary->byte_tokens[byte] == TARE_NO_TOKEN || tokenizer->added.roots[byte] ||
            tokenizer->added_normalized.roots[byte])
            return false;
    }
    return vocabulary->spelling == SPELLING_BYTES && !tokenizer->bpe.fuses_unknown;
}

/* Decodes all at once, and as a reply does. `wanted` has a null start if any text will do. */
static void check_decoding(const tare_tokenizer *tokenizer, const tare_token *tokens,
                           uint64_t count, struct text wanted) {
    char *whole;
    uint64_t whole_bytes;
    if (fuzz_ok(tare_tokenizer_decode(tokenizer, tokens, count, TARE_DECODE_KEEP_CONTROL, &whole,
                                      &whole_bytes, &fuzz_error))) {
        struct text text = {whole, whole_bytes};
        FUZZ_REQUIRE(text_valid_bytes(text) == text.bytes && !whole[whole_bytes]);
        FUZZ_REQUIRE(!wanted.start || text_equals(text, wanted));
    }
    tare_tokenizer_free_text(tokenizer, whole);

    struct text_stream stream = {.text =
                                     malloc(text_stream_bytes(tokenizer->info.max_token_bytes))};
    text_stream_begin(&stream, (const char *[]){"\xF4\x8F\xBF\xBF\n\n\n\n\n\n\n\n", NULL});
    for (uint64_t i = 0; i < count && !stream.has_stopped; i++) {
        uint32_t bytes;
        const char *piece = tare_tokenizer_bytes(tokenizer, tokens[i], &bytes);
        FUZZ_REQUIRE(piece && !piece[bytes] && bytes <= tokenizer->info.max_token_bytes);
        text_stream_push(&stream, piece, bytes, i + 1 == count);
        struct text text = {stream.text, stream.text_bytes};
        FUZZ_REQUIRE(text_valid_bytes(text) == text.bytes);
        if (wanted.start) {
            FUZZ_REQUIRE(text_starts_with(wanted, text));
            wanted = text_part(wanted, text.bytes, wanted.bytes);
        }
    }
    FUZZ_REQUIRE(!wanted.bytes || stream.has_stopped);
    free(stream.text);
}

static void check_plain(const tare_tokenizer *tokenizer, struct text text) {
    tare_token *tokens, *again;
    uint64_t count, count_again;
    if (!fuzz_ok(tare_tokenizer_encode(tokenizer, text.start, text.bytes, 0, &tokens, &count,
                                       &fuzz_error)))
        return;
    for (uint64_t i = 0; i < count; i++)
        FUZZ_REQUIRE(!tare_tokenizer_is_control(tokenizer, tokens[i]) ||
                     tokens[i] == tokenizer_unknown_token(tokenizer));
    check_decoding(tokenizer, tokens, count,
                   is_lossless(tokenizer, text) ? text : (struct text){0});
    if (fuzz_ok(tare_tokenizer_encode_segments(tokenizer,
                                               &(tare_text_segment){text.start, text.bytes, 0}, 1,
                                               0, &again, &count_again, &fuzz_error)))
        FUZZ_REQUIRE(count == count_again && !memcmp(tokens, again, count * sizeof *tokens));
    tare_tokenizer_free_tokens(tokenizer, again);
    tare_tokenizer_free_tokens(tokenizer, tokens);
}

static void check_mixed(const tare_tokenizer *tokenizer, struct text text) {
    size_t cut = text.bytes / 4;
    const tare_text_segment segments[] = {
        {text.start, cut, 0}, {text.start + cut, text.bytes - cut, TARE_ENCODE_PARSE_CONTROL}};
    tare_token *tokens;
    uint64_t count;
    if (fuzz_ok(tare_tokenizer_encode_segments(tokenizer, segments, 2, TARE_ENCODE_ADD_SPECIAL,
                                               &tokens, &count, &fuzz_error)))
        check_decoding(tokenizer, tokens, count, (struct text){0});
    tare_tokenizer_free_tokens(tokenizer, tokens);
}

/* Both ways: the text's bytes also serve as tokens. */
static void check_text(const tare_tokenizer *tokenizer, struct text text) {
    enum { MAX_DECODED = 32 };
    tare_token tokens[MAX_DECODED];
    uint64_t count = min_u64(text.bytes, MAX_DECODED);
    for (uint64_t i = 0; i < count; i++)
        tokens[i] = (tare_token)((uint8_t)text.start[i] % tokenizer->info.token_count);
    check_decoding(tokenizer, tokens, count, (struct text){0});
    check_plain(tokenizer, text);
    check_mixed(tokenizer, text_part(text, 0, text_valid_bytes(text)));
}

static void run_files(const tare_memory_file *files) {
    struct checkpoint *checkpoint;
    tare_tokenizer *tokenizer = NULL;
    if (fuzz_ok(checkpoint_open_memory(fuzz_runtime, files, CHECKPOINT_FOR_TOKENIZER, &checkpoint,
                                       &fuzz_error)))
        fuzz_ok(tokenizer_create(checkpoint, &tokenizer, &fuzz_error));
    checkpoint_close(checkpoint);
    if (!tokenizer)
        return;
    const tare_tokenizer_info *info = tare_tokenizer_describe(tokenizer);
    check_decoding(tokenizer, info->end_tokens, info->end_token_count, (struct text){0});
    check_decoding(tokenizer, &info->start_token, info->start_token != TARE_NO_TOKEN,
                   (struct text){0});
    while (files[1].name)
        files++;
    check_text(tokenizer, (struct text){files->data, files->bytes});
    tare_tokenizer_release(tokenizer);
}

static void run(const uint8_t *data, size_t bytes) {
    tare_memory_file *files = fuzz_split_files(data, bytes);
    if (files->name)
        run_files(files);
    else if (bytes)
        check_text(fixtures[*data % COUNT_OF(fixtures)],
                   (struct text){(const char *)data + 1, bytes - 1});
    fuzz_free_files(files);
}

const struct fuzzer fuzzer = {seed, set_up, run, .max_input_bytes = 4096, .brief_runs = 6000};
