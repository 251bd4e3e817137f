/* A model's files, from their bytes to its plan. */
#include "tests/fuzz/fuzz.h"

static void seed(void) {
    fuzz_seed_folder("tests/models/fixtures", (const char *[]){"llama.gguf", NULL});
}

static void run(const uint8_t *data, size_t bytes) {
    tare_memory_file *files = fuzz_split_files(data, bytes);
    tare_model *model = NULL;
    fuzz_ok(tare_model_open_memory(fuzz_runtime, files, NULL, &model, &fuzz_error));
    tare_model_release(model);
    fuzz_free_files(files);
}

const struct fuzzer fuzzer = {
    .seed = seed, .run = run, .max_input_bytes = 256 << 10, .brief_runs = 200};
