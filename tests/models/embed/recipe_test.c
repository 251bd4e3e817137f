/* The settings of sentence-transformers and of GGUF. */
#include "support/numbers.h"
#include "tests/models/embed/reference.h"

TestSuite(embedding_recipe, .fini = end_test);

#define MODULE(type, path) "{'type': 'sentence_transformers." type "', 'path': '" path "'}"
#define POOLED MODULE("models.Transformer", "") "," MODULE("models.Pooling", "1_Pooling")
#define NORMALIZED POOLED "," MODULE("base.modules.normalize.Normalize", "2_Normalize")

static void write_json(const char *folder, const char *name, const char *text) {
    char *json = test_text("%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_file(folder, name, json);
}

static const char *with_modules(const char *original, const char *modules, const char *pooling) {
    const char *folder = with_settings(original, "\"unused\": 0");
    write_json(folder, "modules.json", test_text("[%s]", modules));
    write_json(folder, "1_Pooling/config.json", pooling);
    return folder;
}

static void expect_defaults(const char *path, tare_pooling pooling, tare_scaling scaling,
                            uint32_t max_tokens) {
    tare_embedder *embedder = open_embedder(path, EMBEDDING(.flags = 0), NULL);
    const tare_embedder_info *info = tare_embedder_describe(embedder);
    cr_expect(info->pooling == pooling && info->scaling == scaling &&
                  info->max_tokens == max_tokens,
              "%s: %d, %d, %u", path, info->pooling, info->scaling, info->max_tokens);
    tare_embedder_release(embedder);
}

Test(embedding_recipe, defaults_come_from_the_files) {
    expect_defaults(ENCODERS "bert", TARE_POOLING_MEAN, TARE_SCALING_UNIT, 96);
    expect_defaults(ENCODERS "bert.gguf", TARE_POOLING_FIRST, TARE_SCALING_UNIT, 96);
    expect_defaults(fixture("gpt2"), TARE_POOLING_LAST, TARE_SCALING_UNIT, 1024);

    const char *older =
        with_modules(ENCODER("bert"), POOLED,
                     "{'pooling_mode_cls_token': true, 'pooling_mode_mean_tokens': false}");
    write_json(older, "sentence_bert_config.json", "{'max_seq_length': 40}");
    expect_defaults(older, TARE_POOLING_FIRST, TARE_SCALING_NONE, 40);
    tare_model *model = open_model(older, 0, MODEL(.context_tokens = TARE_CONTEXT_MAX));
    cr_expect_eq(tare_model_describe(model)->context_tokens, 96);
    tare_model_release(model);

    const char *newer = with_modules(ENCODER("bert"), NORMALIZED, "{'pooling_mode': 'lasttoken'}");
    write_json(newer, "tokenizer_config.json", "{'model_max_length': 50}");
    expect_defaults(newer, TARE_POOLING_LAST, TARE_SCALING_UNIT, 50);
}

static const char *with_prompt(void) {
    const char *folder = with_modules("gpt2", NORMALIZED, "{'pooling_mode': ['mean']}");
    write_json(folder, "sentence_bert_config.json", "{'do_lower_case': true, 'max_seq_length': 9}");
    write_json(folder, "config_sentence_transformers.json",
               "{'prompts': {'a': 'no', 'b': 'The '}, 'default_prompt_name': 'b'}");
    return folder;
}

Test(embedding_recipe, the_default_prompt_and_small_letters_are_applied) {
    struct reference expected = read_reference("gpt2");
    cr_assert_str_eq(expected.texts[4], "the load");
    tare_embedder *embedder = open_embedder(with_prompt(), EMBEDDING(.flags = 0), NULL);
    float *got = test_memory(expected.width * sizeof *got);
    OK(tare_embedder_embed(embedder, (const char *[]){"LOAD"}, NULL, 1, got, &error));
    const float *wanted = reference_vectors(&expected, TARE_POOLING_MEAN, TARE_SCALING_UNIT);
    cr_expect_leq(largest_difference(got, wanted + 4 * (size_t)expected.width, expected.width),
                  EMBEDDING_TOLERANCE);
    tare_embedder_release(embedder);
}

Test(embedding_recipe, what_is_not_implemented_is_refused_by_name) {
    static const char *const cases[][3] = {
        {POOLED "," MODULE("models.Dense", "2_Dense"), "{}",
         "'sentence_transformers.models.Dense'"},
        {NORMALIZED "," MODULE("models.Normalize", ""), "{}", "module 'sentence_transformers."},
        {"{'type': 'custom.Transformer'}", "{}", "'custom.Transformer'"},
        {MODULE("models.Transformer", "") "," MODULE("models.Pooling", "../x"), "{}", "'../x'"},
        {MODULE("models.Transformer", "") "," MODULE("models.Pooling", "/x"), "{}", "'/x'"},
        {POOLED, "{'pooling_mode_max_tokens': true}", "the pooling mode 'max'"},
        {POOLED, "{'pooling_mode': 'novel'}", "the pooling mode 'novel'"},
        {POOLED, "{'pooling_mode': ['mean', 'cls']}", "second pooling mode 'cls'"},
        {POOLED, "{'pooling_mode_mean_tokens': true, 'pooling_mode_cls_token': true}", "second"},
    };
    tare_model *model;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REFUSED(try_model(with_modules(ENCODER("bert"), cases[i][0], cases[i][1]), 0, NULL, &model),
                TARE_ERROR_UNSUPPORTED, cases[i][2]);
    const char *folder = with_prompt();
    write_json(folder, "1_Pooling/config.json", "{'include_prompt': false}");
    REFUSED(try_model(folder, 0, EMBEDDING(.flags = 0), &model), TARE_ERROR_UNSUPPORTED,
            "a prompt that pooling leaves out");
    write_json(folder, "modules.json", "{}");
    REFUSED(try_model(folder, 0, EMBEDDING(.flags = 0), &model), TARE_ERROR_FORMAT,
            "modules.json: holds no JSON array");
    folder = with_settings(ENCODER("bert"), "\"position_embedding_type\": \"relative_key\"");
    REFUSED(try_model(folder, 0, NULL, &model), TARE_ERROR_UNSUPPORTED, "relative_key");
}

Test(embedding_recipe, a_setting_of_the_wrong_kind_is_not_taken_for_an_absent_one) {
    static const char *const cases[][3] = {
        {"1_Pooling/config.json", "{'pooling_mode_cls_token': 'true'}",
         "'pooling_mode_cls_token' in 1_Pooling/config.json is not true or false"},
        {"1_Pooling/config.json", "{'include_prompt': 0}", "'include_prompt'"},
        {"sentence_bert_config.json", "{'do_lower_case': 1}", "'do_lower_case'"},
        {"sentence_bert_config.json", "{'max_seq_length': '40'}", "is not an integer"},
        {"config_sentence_transformers.json", "{'prompts': {'a': 'b'}, 'default_prompt_name': 'A'}",
         "is not the name of one of its prompts"},
    };
    tare_model *model;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = with_modules(ENCODER("bert"), POOLED, "{}");
        write_json(folder, cases[i][0], cases[i][1]);
        REFUSED(try_model(folder, 0, NULL, &model), TARE_ERROR_FORMAT, cases[i][2]);
    }
    const char *folder = with_modules(ENCODER("bert"), POOLED, "{}");
    write_json(folder, "tokenizer_config.json", "{'model_max_length': 1e30}");
    expect_defaults(folder, TARE_POOLING_MEAN, TARE_SCALING_NONE, 96);
    write_json(folder, "sentence_bert_config.json", "{'max_seq_length': 40.0}");
    expect_defaults(folder, TARE_POOLING_MEAN, TARE_SCALING_NONE, 40);
}
