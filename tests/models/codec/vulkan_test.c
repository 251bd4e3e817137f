#include "tests/models/codec/rig.h"
#include "tests/plugins/vulkan/cards.h"

TestSuite(codec_on_a_card, .fini = end_card_test, .timeout = 120);

Test(codec_on_a_card, matches_transformers_in_any_chunks) {
    INSTALL_CARDS({0});
    tare_runtime *runtime = CARD_RUNTIME();
    struct rig rig;
    OK(rig_open(&rig, runtime, codec_fixture("usual"), FIXTURE_FRAMES));
    check_only_on(runtime, rig.plan, "vulkan0");
    rig_check_utterances(&rig);
    rig_close(&rig);
    tare_runtime_release(runtime);
}
