/* Faults from opening a model's files to its last result. The runtime's start is left to
 * runtime_test.c. */
#include "tests/faults/sweep.h"
#include "tests/keep_plugins.h"
#include "tests/models/bark/speaking.h"

#include <stdlib.h>
#include <unistd.h>

TestSuite(models, .init = keep_plugins, .fini = end_test, .timeout = 300);

#define SMALL MODEL(.context_tokens = 48, .batch_tokens = 4)
#define LOADS (ONLY(INJECT_ALLOCATOR) | ONLY(INJECT_THREAD) | READING)

static void link_into(const char *folder, const char *original) {
    cr_assert_eq(symlink(original, test_text("%s%s", folder, strrchr(original, '/'))), 0);
}

Test(models, gguf_mapped_with_libc_s_allocator) {
    const struct life life = {.runtime = {.thread_count = 4},
                              .has_default_allocator = true,
                              .path = fixture("biased-llama3.gguf"),
                              .options = SMALL,
                              .steps = {TEXT_STEPS}};
    sweep(&life, 1, ONLY(INJECT_MALLOC) | ONLY(INJECT_MAP) | ONLY(INJECT_THREAD) | READING);
}

Test(models, safetensors_unmapped_transposed_and_quantised) {
    const struct life life = {
        .runtime = {.flags = TARE_RUNTIME_NO_MMAP},
        .path = fixture("gpt2-bare"),
        .options = MODEL(.context_tokens = 48, .batch_tokens = 1, .weight_type = TARE_TYPE_Q8_0),
        .steps = {TEXT_STEPS}};
    sweep(&life, 1, LOADS);
}

Test(models, pytorch_shards_on_blas) {
    if (!HAS_BLAS)
        cr_skip_test("the blas plugin was not built");
    const struct life life = {.runtime = {.plugins = "cpu,blas", .devices = "blas,cpu"},
                              .path = fixture("forms/pytorch-shards"),
                              .options = SMALL,
                              .steps = {LOADING, add_sequence, score}};
    sweep(&life, 1, LOADS | ONLY(INJECT_MAP) | ONLY(INJECT_LIBRARY));
}

Test(models, planning_again) {
    const struct life life = {.path = fixture("mistral.gguf"),
                              .options = MODEL(.batch_tokens = 1),
                              .steps = {start_runtime, read_model, plan_again}};
    sweep(&life, 2, ONLY(INJECT_ALLOCATOR));
}

Test(models, saving_and_restoring) {
    const struct life life = {.path = fixture("mistral.gguf"),
                              .options = SMALL,
                              .file = test_text("%s/" WRITTEN "/sequence", test_folder()),
                              .steps = {TEXT_STEPS, save, restore, score}};
    sweep(&life, 5, ONLY(INJECT_ALLOCATOR) | READING | ONLY(INJECT_WRITE));
}

/* chat_test.c refuses the allocations of a chat. */
Test(models, chat_from_a_folder_with_optional_files) {
    const char *folder = with_settings("mistral", "\"unused\": 0");
    write_file(folder, "generation_config.json", "{\"eos_token_id\": [298, 7]}");
    write_file(folder, "tokenizer_config.json", "{\"chat_template\": \"replaced\"}");
    write_file(
        folder, "chat_template.jinja",
        "{{ strftime_now('%Y') | length }}{% for m in messages %}{{ m.content }};{% endfor %}");
    const struct life life = {.has_default_allocator = true,
                              .path = folder,
                              .options = SMALL,
                              .steps = {LOADING, add_sequence, add_chat, converse}};
    sweep(&life, 1, ONLY(INJECT_MALLOC) | ONLY(INJECT_OPEN) | ONLY(INJECT_INSPECT));
}

Test(models, embedding) {
    const char *folder = test_text("%s/bert", test_folder());
    const char *pooling = "{\"pooling_mode_cls_token\": true}";
    test_file("bert/1_Pooling/config.json", pooling, strlen(pooling));
    write_file(folder, "modules.json",
               "[{\"path\": \"\", \"type\": \"sentence_transformers.models.Transformer\"},"
               " {\"path\": \"1_Pooling\", \"type\": \"sentence_transformers.models.Pooling\"}]");
    write_file(folder, "config_sentence_transformers.json",
               "{\"prompts\": {\"a\": \"the \"}, \"default_prompt_name\": \"a\"}");
    link_into(folder, fixture("../embed/fixtures/bert/config.json"));
    link_into(folder, fixture("../embed/fixtures/bert/model.safetensors"));
    link_into(folder, fixture("../embed/fixtures/bert/tokenizer.json"));
    const struct life life = {.path = folder,
                              .options = MODEL(.batch_tokens = 16),
                              .steps = {LOADING, add_embedder, embed}};
    sweep(&life, 1, LOADS | ONLY(INJECT_MAP));
}

static void sweep_speech(const char *voice, uint32_t first, uint32_t kinds) {
    const struct life life = {
        .path = QUICK, .file = voice, .steps = {LOADING, add_speaker, set_voice, say}};
    sweep(&life, first, kinds);
}

Test(models, speech) {
    sweep_speech(TINY_VOICE, 1, ONLY(INJECT_ALLOCATOR) | ONLY(INJECT_OPEN) | ONLY(INJECT_MAP));
    sweep_speech(bark_fixture("brief.npz"), 4, ONLY(INJECT_ALLOCATOR) | ONLY(INJECT_READ));
}

Test(models, speech_and_each_read) {
    if (!getenv("TARE_LONG_TESTS"))
        cr_skip_test("scripts/test-long runs it");
    sweep_speech(TINY_VOICE, 1, READING);
    sweep_speech(bark_fixture("brief.npz"), 4, READING);
}
