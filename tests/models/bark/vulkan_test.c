#include "tests/models/bark/comparison.h"
#include "tests/plugins/vulkan/card_models.h"

TestSuite(bark_on_a_card, .fini = end_card_test, .timeout = 300);

/* Batches would need more shaders, which take lavapipe long to compile. */
Test(bark_on_a_card, matches_transformers_in_each_stage) {
    INSTALL_CARDS({0});
    const char *folder =
        tiny_with("generation_config.json", read_file(bark_fixture("narrow.json")));
    tare_model *model = open_model_on(CARD_RUNTIME(), folder,
                                      MODEL(.cache_type = TARE_TYPE_F32, .batch_tokens = 1));
    tare_speaker *speaker;
    OK(tare_speaker_open(model, &speaker, &error));
    check_only_on(tare_model_runtime(model), tare_model_plan(model), "vulkan0");
    tare_model_release(model);
    check_case("narrow", speaker, TINY_VOICE, 0);
}
