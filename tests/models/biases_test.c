/* config.json decides whether attention must have biases. */
#include "tests/models/harness.h"

#include <stdio.h>

TestSuite(biases, .fini = end_test);

/* A copy of the GPT-NeoX fixture whose attention has biases of zero, or else none by that name. */
static const char *neox_with(bool has_biases, const char *settings) {
    const char *folder = with_settings("neox", settings), *path = fixture("neox/model.safetensors");
    size_t bytes = file_bytes(path);
    char *weights = read_file(path);
    tare_checkpoint *checkpoint;
    OK(tare_checkpoint_open(NULL, folder, &checkpoint, &error));
    const tare_tensor_info *tensor;
    for (uint32_t i = 0; (tensor = tare_checkpoint_tensor(checkpoint, i)); i++) {
        if (!strstr(tensor->name, ".attention.") || !strstr(tensor->name, ".bias"))
            continue;
        size_t length = strlen(tensor->name);
        memset(weights + tensor->offset, 0, tensor->bytes);
        if (!has_biases)
            ((char *)memmem(weights, bytes, tensor->name, length))[length - 1] = '_';
    }
    tare_checkpoint_release(checkpoint);
    const char *copy = test_file(test_text("%s.bin", strrchr(folder, '/') + 1), weights, bytes);
    cr_assert_eq(rename(copy, test_text("%s/model.safetensors", folder)), 0);
    return folder;
}

static double difference(const char *one, const char *other) {
    tare_sequence *sequences[] = {open_sequence(one, NULL), open_sequence(other, NULL)};
    for (int i = 0; i < 2; i++)
        OK(tare_sequence_evaluate(sequences[i], (tare_token[]){5, 80, 200, 31}, 4, 1, &error));
    double largest = largest_difference(
        tare_sequence_logits(sequences[0], 0), tare_sequence_logits(sequences[1], 0),
        tare_model_describe(tare_sequence_model(sequences[0]))->logit_count);
    tare_sequence_release(sequences[0]);
    tare_sequence_release(sequences[1]);
    return largest;
}

Test(biases, gpt_neox_without_them_equals_one_with_zeros) {
    const char *unbiased = neox_with(false, "\"attention_bias\": false");
    cr_expect_lt(difference(unbiased, neox_with(true, "\"attention_bias\": true")), 1e-5);
    cr_expect_gt(difference(unbiased, fixture("neox")), 1e-2);
    tare_model *model;
    REFUSED(try_model(neox_with(false, "\"attention_bias\": true"), 0, NULL, &model),
            TARE_ERROR_FORMAT, "query_key_value.bias");
}

Test(biases, qwen3_needs_them_if_it_says_so) {
    tare_model *model;
    REFUSED(try_model(with_settings("qwen3", "\"attention_bias\": true"), 0, NULL, &model),
            TARE_ERROR_FORMAT, "q_proj.bias");
}
