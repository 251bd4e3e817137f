/* A model's files, through its settings and its plan to a few steps of its task.
 *
 * Inputs hold only what is parsed. A GGUF file is a header, after which zeros are put; and a file
 * of one letter stands for one of STOCK, so that mutations go to the settings. */
#include "support/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/embed.h>
#include <tare/speech.h>

#define MODELS "tests/models/"
#define VOICE "speaker_embeddings/v2/tiny_speaker_"

enum { GGUF_BYTES = 320 << 10, MAX_LOADED_BYTES = 8 << 20, MAX_SPEECH_STEPS = 100 };

static const char *const STOCK[] = {
    MODELS "fixtures/*/model.safetensors",       MODELS "embed/fixtures/*/model.safetensors",
    MODELS "embed/fixtures/bert/tokenizer.json", MODELS "bark/fixtures/tiny/pytorch_model.bin",
    MODELS "bark/fixtures/tiny/tokenizer.json",  MODELS "bark/fixtures/tiny/" VOICE "*.npy",
};

static tare_memory_file stock[32];
static glob_t stock_paths;

static void set_up(void) {
    for (size_t i = 0; i < COUNT_OF(STOCK); i++)
        FUZZ_REQUIRE(!glob(STOCK[i], i ? GLOB_APPEND : 0, NULL, &stock_paths));
    FUZZ_REQUIRE(stock_paths.gl_pathc < COUNT_OF(stock));
    for (size_t i = 0; i < stock_paths.gl_pathc; i++)
        stock[i] = fuzz_file(stock_paths.gl_pathv[i], stock_paths.gl_pathv[i]);
}

/* ---- Seeds ---- */

static tare_memory_file from_stock(const char *name, const char *folder) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    size_t number = 0;
    while (stock[number].name && strcmp(stock[number].name, path) != 0)
        number++;
    FUZZ_REQUIRE(stock[number].name);
    return fuzz_text(name, (char[]){(char)('A' + number), '\0'});
}

static tare_memory_file header_of(const char *name, const char *path) {
    tare_memory_file file = fuzz_file(name, path);
    tare_checkpoint *checkpoint = NULL;
    FUZZ_REQUIRE(!tare_checkpoint_open(fuzz_runtime, path, &checkpoint, &fuzz_error));
    const tare_tensor_info *tensor;
    for (uint32_t i = 0; (tensor = tare_checkpoint_tensor(checkpoint, i)); i++)
        if (tare_source_bytes(tensor->source) == file.bytes)
            file.bytes = tensor->offset;
    tare_checkpoint_release(checkpoint);
    return file;
}

static void seed_gguf(const char *path) {
    FUZZ_SEED(header_of("a.gguf", path));
}

static void seed_folder(const char *config) {
    char folder[256];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(config, '/') - config), config);
    FUZZ_SEED(fuzz_file("config.json", config), from_stock("model.safetensors", folder));
}

/* configs/FAMILY-CHANGE.json is another config.json for the folder FAMILY. */
static void seed_variant(const char *config) {
    const char *name = strrchr(config, '/') + 1;
    char folder[256];
    snprintf(folder, sizeof folder, MODELS "fixtures/%.*s", (int)strcspn(name, "-"), name);
    FUZZ_SEED(fuzz_file("config.json", config), from_stock("model.safetensors", folder));
}

static void seed_each(const char *pattern, void (*seed_one)(const char *path)) {
    glob_t found;
    FUZZ_REQUIRE(!glob(pattern, 0, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++)
        seed_one(found.gl_pathv[i]);
    globfree(&found);
}

static void seed_recipe(const char *pooling) {
    static const char bert[] = MODELS "embed/fixtures/bert";
    FUZZ_SEED(
        fuzz_file("config.json", MODELS "embed/fixtures/bert/config.json"),
        from_stock("model.safetensors", bert), from_stock("tokenizer.json", bert),
        fuzz_text("modules.json", "[{\"type\":\"sentence_transformers.Transformer\",\"path\":\"\"},"
                                  "{\"type\":\"sentence_transformers.Pooling\",\"path\":\"p\"},"
                                  "{\"type\":\"sentence_transformers.Normalize\"}]"),
        fuzz_text("p/config.json", pooling),
        fuzz_text("sentence_bert_config.json", "{\"max_seq_length\":9,\"do_lower_case\":true}"),
        fuzz_text("config_sentence_transformers.json",
                  "{\"prompts\":{\"a\":\"The \"},\"default_prompt_name\":\"a\"}"));
}

static void seed_bark(void) {
    static const char tiny[] = MODELS "bark/fixtures/tiny";
    FUZZ_SEED(fuzz_file("config.json", MODELS "bark/fixtures/tiny/config.json"),
              fuzz_file("generation_config.json", MODELS "bark/fixtures/narrow.json"),
              fuzz_file("speaker_embeddings_path.json",
                        MODELS "bark/fixtures/tiny/speaker_embeddings_path.json"),
              from_stock("pytorch_model.bin", tiny), from_stock("tokenizer.json", tiny),
              from_stock(VOICE "semantic_prompt.npy", tiny),
              from_stock(VOICE "coarse_prompt.npy", tiny),
              from_stock(VOICE "fine_prompt.npy", tiny));
}

static void seed(void) {
    seed_each(MODELS "fixtures/*.gguf", seed_gguf);
    seed_gguf(MODELS "embed/fixtures/bert.gguf");
    FUZZ_SEED(
        header_of("a-00002-of-00003.gguf", MODELS "fixtures/forms/split-00002-of-00003.gguf"),
        header_of("a-00001-of-00003.gguf", MODELS "fixtures/forms/split-00001-of-00003.gguf"),
        header_of("a-00003-of-00003.gguf", MODELS "fixtures/forms/split-00003-of-00003.gguf"));
    seed_each(MODELS "fixtures/*/config.json", seed_folder);
    seed_each(MODELS "embed/fixtures/*/config.json", seed_folder);
    seed_each(MODELS "fixtures/configs/*.json", seed_variant);
    seed_recipe("{\"pooling_mode\":[\"mean\"],\"include_prompt\":true}");
    seed_recipe("{\"pooling_mode_cls_token\":true,\"pooling_mode_max_tokens\":false}");
    seed_bark();
}

/* ---- Tasks ---- */

static const tare_token TOKENS[] = {1, 2, 3};

static void generate(tare_model *model) {
    tare_sequence *sequence = NULL;
    tare_token token;
    if (fuzz_ok(tare_sequence_open(model, &sequence, &fuzz_error)) &&
        fuzz_ok(tare_sequence_evaluate(sequence, TOKENS, COUNT_OF(TOKENS), 1, &fuzz_error)) &&
        fuzz_ok(tare_sequence_sample(sequence, 0, &token, &fuzz_error)))
        FUZZ_REQUIRE((uint32_t)token < tare_model_describe(model)->logit_count);
    tare_sequence_release(sequence);
}

static void embed(tare_model *model) {
    tare_embedder *embedder = NULL;
    if (!fuzz_ok(tare_embedder_open(model, NULL, &embedder, &fuzz_error)))
        return;
    float *vector = malloc(tare_embedder_describe(embedder)->width * sizeof *vector);
    fuzz_ok(tare_embedder_embed_tokens(embedder, TOKENS, &(uint32_t){COUNT_OF(TOKENS)}, 1, vector,
                                       &fuzz_error));
    fuzz_ok(tare_embedder_embed(embedder, (const char *[]){"A b"}, NULL, 1, vector, &fuzz_error));
    free(vector);
    tare_embedder_release(embedder);
}

static void speak(tare_model *model) {
    tare_speaker *speaker = NULL;
    if (!fuzz_ok(tare_speaker_open(model, &speaker, &fuzz_error)))
        return;
    fuzz_ok(tare_speaker_set_voice(speaker, tare_speech_voice(model, 0), &fuzz_error));
    FUZZ_REQUIRE(!tare_speaker_say(speaker, "Hi.", TARE_WHOLE_STRING, NULL, &fuzz_error));
    const tare_audio *audio;
    for (int step = 0; step < MAX_SPEECH_STEPS; step++)
        if (!fuzz_ok(tare_speaker_next(speaker, &audio, &fuzz_error)) || !audio)
            break;
    tare_speaker_release(speaker);
}

static void use(const tare_memory_file *files) {
    static void (*const tasks[])(tare_model *) = {
        [TARE_TASK_GENERATE] = generate, [TARE_TASK_EMBED] = embed, [TARE_TASK_SPEAK] = speak};
    const tare_model_options options = {.struct_size = sizeof options, .batch_tokens = 8};
    tare_model *model = NULL;
    if (fuzz_ok(tare_model_open_memory(fuzz_runtime, files, &options, &model, &fuzz_error)) &&
        tare_plan_ledger(tare_model_plan(model), 0)->total <= MAX_LOADED_BYTES)
        tasks[tare_model_describe(model)->task](model);
    tare_model_release(model);
}

static void run(const uint8_t *data, size_t bytes) {
    static _Alignas(64) char padded[FUZZ_MAX_FILES][GGUF_BYTES];
    tare_memory_file *given = fuzz_split_files(data, bytes), files[FUZZ_MAX_FILES + 1] = {0};
    for (size_t i = 0; given[i].name; i++) {
        const char *contents = given[i].data;
        size_t number = given[i].bytes == 1 ? (size_t)(*contents - 'A') : SIZE_MAX;
        files[i] = number < stock_paths.gl_pathc ? stock[number] : given[i];
        files[i].name = given[i].name;
        if (given[i].bytes > 4 && memcmp(contents, "GGUF", 4) == 0) {
            memset(mempcpy(padded[i], contents, given[i].bytes), 0, fuzzer.max_input_bytes);
            files[i] = (tare_memory_file){given[i].name, padded[i], GGUF_BYTES};
        }
    }
    use(files);
    fuzz_free_files(given);
}

const struct fuzzer fuzzer = {
    .seed = seed, .set_up = set_up, .run = run, .max_input_bytes = 16 << 10, .brief_runs = 4000};
