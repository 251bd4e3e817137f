/* What a checkpoint's settings and tensors mean, and how those that tare cannot honour are refused.
 */
#include "tests/models/harness.h"

TestSuite(settings, .fini = end_test);

static void check_refused(const char *path, tare_status status, const char *words) {
    tare_model *model;
    REFUSED(try_model(path, 0, NULL, &model), status, words);
    cr_expect_null(model);
    cr_expect(strstr(error.message, path), "%s does not name the model", error.message);
}

Test(settings, what_tare_lacks_is_refused_by_name) {
    const char *const cases[][3] = {
        {"llama", "\"model_type\": \"mamba\"", "architecture \"mamba\"; tare runs b"},
        {"llama", "\"hidden_act\": \"mish\"", "activation \"mish\""},
        {"llama", "\"rope_scaling\": {\"type\": \"dynamic\", \"factor\": 2}", "\"dynamic\""},
        {"qwen2", "\"rope_parameters\": {\"rope_type\": \"longrope\"}", "\"longrope\""},
        {"qwen2", "\"rope_parameters\": {\"full_attention\": {}}", "each kind of layer"},
        {"llama", "\"partial_rotary_factor\": 0.5", "partial_rotary_factor"},
        {"llama", "\"quantization_config\": {\"quant_method\": \"gptq\"}", "quantization_config"},
        {"qwen2", "\"use_sliding_window\": true, \"layer_types\": [\"full_attention\", \"x\"]",
         "layer_types gives layer 1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check_refused(with_settings(cases[i][0], cases[i][1]), TARE_ERROR_UNSUPPORTED, cases[i][2]);
}

Test(settings, gguf_files_are_refused_by_name_too) {
    check_refused(with_text_replaced("llama.gguf", "llama", "mamba"), TARE_ERROR_UNSUPPORTED,
                  "architecture \"mamba\"");
    check_refused(with_text_replaced("biased-yarn.gguf", "yarn", "wool"), TARE_ERROR_UNSUPPORTED,
                  "scaling \"wool\"");
    check_refused(with_text_replaced("qwen2.gguf", "block_count", "block_total"), TARE_ERROR_FORMAT,
                  "qwen2.block_count");
    check_refused(with_text_replaced("gpt2.gguf", "1.ffn_up.bias", "1.ffn_up.lost"),
                  TARE_ERROR_FORMAT, "blk.1.ffn_up.bias");
}

Test(settings, damage_is_named) {
    const char *const cases[][3] = {
        {"llama", "\"model_type\": null", "model_type"},
        {"llama", "\"hidden_size\": null", "hidden_size"},
        {"llama", "\"hidden_size\": \"64\"", "hidden_size"},
        {"llama", "\"num_attention_heads\": 0", "num_attention_heads"},
        {"llama", "\"num_hidden_layers\": 1000000000", "num_hidden_layers"},
        {"llama", "\"num_key_value_heads\": 3", "4 heads cannot share 3"},
        {"llama", "\"head_dim\": 31", "31 values cannot rotate"},
        {"gptj", "\"rotary_dim\": 64", "cannot rotate 64 of a head's 16 values"},
        {"neox", "\"rotary_pct\": 0.01", "cannot rotate 0 of"},
        {"neox", "\"rotary_pct\": 1e300", "cannot rotate 2147483647 of"},
        {"starcoder", "\"multi_query\": false", "c_attn.weight has the shape [48, 32]"},
        {"mistral", "\"model_type\": \"qwen3\"", "q_norm.weight"},
        {"gpt2", "\"n_head\": 64", "64 heads"},
        {"llama", "\"rms_norm_eps\": -1", "rms_norm_eps"},
        {"llama", "\"rope_scaling\": \"linear\"", "rope_scaling"},
        {"llama", "\"rope_scaling\": {\"type\": \"yarn\"}", "no factor"},
        {"llama", "\"num_hidden_layers\": 3", "model.layers.2.input_layernorm.weight"},
        {"llama", "\"attention_bias\": true", "model.layers.0.self_attn.q_proj.bias"},
        {"llama", "\"model_type\": \"qwen2\"", "q_proj.bias"},
        {"qwen2", "\"tie_word_embeddings\": false", "lm_head.weight"},
        {"llama", "\"intermediate_size\": 97",
         "mlp.gate_proj.weight has the shape [96, 64], but the settings call for [97, 64]"},
        {"gpt2", "\"n_positions\": 2048", "transformer.wpe.weight has the shape [1024, 32]"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check_refused(with_settings(cases[i][0], cases[i][1]), TARE_ERROR_FORMAT, cases[i][2]);
}

Test(settings, a_model_describes_itself) {
    tare_model *model = open_model(fixture("qwen2"), 0, NULL);
    const tare_model_info *info = tare_model_describe(model);
    cr_expect_str_eq(info->family, "qwen2");
    uint64_t layer = 2 * 56 + (56 + 8 + 8) * (56 + 1) + 56 * 56 + 3 * 72 * 56;
    cr_expect_eq(info->parameter_count, 320 * 56 + 3 * layer + 56);
    cr_expect(info->layer_count == 3 && info->width == 56);
    cr_expect_eq(info->logit_count, 320);
    cr_expect_eq(tare_tokenizer_describe(tare_model_tokenizer(model))->token_count, 300);
    cr_expect(info->trained_context_tokens == 32768 && info->context_tokens == 8192);
    cr_expect(info->batch_tokens == 512 && info->logit_rows == 1);
    cr_expect_eq(info->cache_type, TARE_TYPE_F16);
    tare_model_release(model);
}

Test(settings, yarn_stretches_the_trained_context) {
    tare_model *model = open_model(
        with_settings("llama", "\"rope_scaling\": {\"type\": \"yarn\", \"factor\": 4}"), 0, NULL);
    cr_expect_eq(tare_model_describe(model)->trained_context_tokens, 4 * 2048);
    tare_model_release(model);
}

static uint64_t embeddings_counted(bool lacks_embedding, bool lacks_head, const char *settings) {
    enum { EMBEDDING_BYTES = 2 * 65536 * 64 };
    const char *path = hollow_model(
        (struct hollow){65536, 64, 64, 1, 2, 64, lacks_embedding, lacks_head, settings});
    tare_model *model = open_model(path, 0, NULL);
    uint64_t count = tare_plan_ledger(tare_model_plan(model), 0)->weights / EMBEDDING_BYTES;
    cr_expect_eq(tare_model_describe(model)->parameter_count / (EMBEDDING_BYTES / 2), count);
    tare_model_release(model);
    return count;
}

Test(settings, tied_embeddings_count_once) {
    const char *tied = "\"tie_word_embeddings\": true";
    cr_expect_eq(embeddings_counted(false, false, NULL), 2);
    cr_expect_eq(embeddings_counted(false, true, NULL), 1);
    cr_expect_eq(embeddings_counted(false, false, tied), 1);
    cr_expect_eq(embeddings_counted(true, false, tied), 1);
}
