/* Packed batches against transformers, which took each text alone. */
#include "tests/models/embed/reference.h"

TestSuite(embedding_accuracy, .fini = end_test);

/* In one batch, and then in several. */
static void check(const char *path, const char *name) {
    check_embeddings(open_model(path, 0, EMBEDDING(.context_tokens = 90)), name,
                     EMBEDDING_TOLERANCE);
    check_embeddings(open_model(path, 0, EMBEDDING(.batch_tokens = 60)), name, EMBEDDING_TOLERANCE);
}

Test(embedding_accuracy, encoders) {
    check(ENCODERS "bert", "bert");
    check(ENCODERS "bert.gguf", "bert");
    check(ENCODERS "roberta", "roberta");
    check(ENCODERS "distilbert", "distilbert");
}

Test(embedding_accuracy, causal_families) {
    check(fixture("gpt2"), "gpt2");
    check(fixture("qwen3"), "qwen3");
    check(fixture("qwen3.gguf"), "qwen3");
    check(fixture("mistral"), "mistral"); /* whose window is shorter than two of the texts */
}

#ifdef HAS_BLAS
Test(embedding_accuracy, on_blas) {
    tare_runtime *runtime;
    tare_model *model;
    OK(tare_runtime_create(OPTIONS(tare_runtime_options, .devices = "blas"), &runtime, &error));
    OK(tare_model_open(runtime, ENCODERS "bert", NULL, &model, &error));
    uint32_t blas = 0;
    while (strcmp(tare_runtime_device(runtime, blas)->name, "blas") != 0)
        blas++;
    cr_expect_gt(tare_plan_node_count(tare_model_plan(model), blas), 0);
    check_embeddings(model, "bert", EMBEDDING_TOLERANCE);
    tare_runtime_release(runtime);
}
#endif
