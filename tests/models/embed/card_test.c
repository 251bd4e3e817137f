/* Embeddings on a card, against transformers. */
#include "tests/models/embed/reference.h"
#include "tests/plugins/vulkan/card_models.h"

TestSuite(embedding, .fini = end_card_test, .timeout = 300);

Test(embedding, bert_on_a_card) {
    INSTALL_CARDS({0});
    tare_model *model = open_model_on(CARD_RUNTIME(.devices = "vulkan0"), ENCODERS "bert",
                                      EMBEDDING(.batch_tokens = 60));
    for (uint32_t i = 0; tare_runtime_device(tare_model_runtime(model), i); i++)
        if (tare_runtime_device(tare_model_runtime(model), i)->kind != TARE_DEVICE_GPU)
            cr_expect_eq(tare_plan_node_count(tare_model_plan(model), i), 0);
    check_embeddings(model, "bert", F32_TOLERANCE);
    cr_expect_gt(layer_card_counts(0).workgroups, 0);
}
