/* One model in every form that files come in gives the same logits. */
#include "tests/models/harness.h"

TestSuite(forms, .fini = end_test);

#define OPTIONS_OF_TEST MODEL(.context_tokens = 128, .cache_type = TARE_TYPE_F32)
#define PART(number) "split-0000" #number "-of-00003.gguf"
#define SHARD(number) "pytorch_model-0000" #number "-of-00002.bin"

/* Against transformers, after 101 tokens. Releases the model. */
static void check_model(tare_model *model, const char *form) {
    enum { ROW = 4 };
    struct expected expected = read_expected("mistral");
    tare_sequence *sequence;
    OK(tare_sequence_open(model, &sequence, &error));
    OK(tare_sequence_evaluate(sequence, expected.tokens, expected.row_positions[ROW] + 1, 1,
                              &error));
    double off =
        largest_difference(tare_sequence_logits(sequence, 0),
                           expected.logits + ROW * expected.logit_count, expected.logit_count);
    cr_expect_leq(off, 2e-4, "%s is off by %g", form, off);
    tare_sequence_release(sequence);
    tare_model_release(model);
}

static void check(const char *path) {
    check_model(open_model(path, 0, OPTIONS_OF_TEST), path);
}

static tare_memory_file in_memory(const char *name) {
    const char *path = fixture(name);
    return (tare_memory_file){strrchr(path, '/') + 1, read_file(path), file_bytes(path)};
}

#define FILES(...) ((const tare_memory_file[]){__VA_ARGS__, {NULL, NULL, 0}})

static tare_status try_memory(const tare_memory_file *files, tare_model **model) {
    tare_runtime *runtime = open_runtime(0);
    tare_status status = tare_model_open_memory(runtime, files, OPTIONS_OF_TEST, model, &error);
    tare_runtime_release(runtime);
    return status;
}

static void check_memory(const tare_memory_file *files, bool has_tokenizer) {
    tare_model *model;
    OK(try_memory(files, &model));
    cr_expect_eq(tare_model_tokenizer(model) != NULL, has_tokenizer, "%s", files->name);
    check_model(model, files->name);
}

Test(forms, gguf_split_or_at_other_alignments) {
    check(fixture("forms/" PART(1)));
    check(fixture("forms/" PART(3)));
    check(fixture("forms/aligned-8.gguf"));
    check(fixture("forms/aligned-64.gguf"));
}

Test(forms, a_later_part_leads_to_the_tokenizer) {
    tare_tokenizer *tokenizer;
    OK(tare_tokenizer_open(NULL, fixture("forms/" PART(2)), &tokenizer, &error));
    cr_expect_eq(tare_tokenizer_describe(tokenizer)->token_count, 300);
    tare_tokenizer_release(tokenizer);
}

Test(forms, sharded_safetensors) {
    check(fixture("forms/safetensors-shards"));
}

Test(forms, pytorch_checkpoints) {
    check(fixture("forms/pytorch"));
    check(fixture("forms/pytorch-shards"));
    check(fixture("forms/pytorch-shards/" SHARD(2)));
}

/* One more space after the header moves every tensor by a byte. */
static tare_memory_file at_odd_offsets(void) {
    tare_memory_file even = in_memory("mistral/model.safetensors");
    uint64_t end = 8 + *(const uint64_t *)even.data;
    uint64_t *odd = memcpy(test_memory(even.bytes + 1), even.data, end);
    ++*odd;
    ((char *)odd)[end] = ' ';
    memcpy((char *)odd + end + 1, (const char *)even.data + end, even.bytes - end);
    return (tare_memory_file){even.name, odd, even.bytes + 1};
}

Test(forms, odd_offsets_and_a_config_from_windows_in_a_folder_with_accents) {
    const char *config = "\xEF\xBB\xBF";
    char *lines = read_file(fixture("mistral/config.json"));
    for (const char *line; (line = strsep(&lines, "\n"));)
        config = test_text("%s%s\r\n", config, line);
    tare_memory_file weights = at_odd_offsets();
    test_file("mod\xC3\xA8le 1/model.safetensors", weights.data, weights.bytes);
    check(test_file("mod\xC3\xA8le 1/config.json", config, strlen(config)));
}

Test(forms, from_memory) {
    tare_memory_file whole = in_memory("mistral.gguf");
    whole.name = "any/name";
    check_memory(FILES(whole), true);
    cr_expect(memcmp(whole.data, in_memory("mistral.gguf").data, whole.bytes) == 0);
    check_memory(FILES(in_memory("forms/" PART(2)), in_memory("forms/" PART(1)),
                       in_memory("forms/" PART(3))),
                 true);
    tare_memory_file config = in_memory("mistral/config.json");
    check_memory(FILES(config, at_odd_offsets(), in_memory("mistral/tokenizer.json")), true);
    check_memory(FILES(in_memory("forms/pytorch/pytorch_model.bin"), config), false);
}

Test(forms, what_memory_lacks_is_named) {
    tare_model *model;
    REFUSED(try_memory(NULL, &model), TARE_ERROR_ARGUMENT, "null");
    REFUSED(try_memory(&(tare_memory_file){0}, &model), TARE_ERROR_ARGUMENT, "is empty");
    REFUSED(try_memory(FILES(in_memory("mistral/config.json")), &model), TARE_ERROR_FILE,
            "the files in memory: has no weights");
    REFUSED(try_memory(FILES(in_memory("forms/" PART(1))), &model), TARE_ERROR_FILE,
            PART(2) ": is missing");
    tare_memory_file cut = in_memory("mistral.gguf");
    cut.bytes -= 100;
    REFUSED(try_memory(FILES(cut), &model), TARE_ERROR_FORMAT, "mistral.gguf: is cut short");
}
