/* Sequences that share a context on a card, and that travel between it and the CPU in a file. */
#include "tests/models/together.h"
#include "tests/plugins/vulkan/card_models.h"

TestSuite(sequences, .fini = end_card_test, .timeout = 300);

Test(sequences, eight_each_match_their_solo_run) {
    INSTALL_CARDS({.has_transfer_queue = true});
    tare_model *model = open_model_on(CARD_RUNTIME(), fixture("llama.gguf"), TOGETHER_MODEL);
    tare_sequence_release(open_sequence_only_on(model, "vulkan0"));
    check_together(model, "llama", F32_TOLERANCE);
    tare_model_release(model);
}

Test(sequences, one_that_is_saved_on_one_device_goes_on_on_another) {
    INSTALL_CARDS({0});
    const char *const devices[] = {"cpu", "vulkan0"};
    tare_sequence *sequences[2];
    for (int i = 0; i < 2; i++) {
        tare_model *model =
            open_model_on(CARD_RUNTIME(.devices = devices[i]), fixture("llama.gguf"), SMALL_LLAMA);
        sequences[i] = open_sequence_only_on(model, devices[i]);
        tare_model_release(model);
    }
    const char *path = test_text("%s/saved", test_folder());
    for (int i = 0; i < 2; i++) {
        OK(tare_sequence_rewind(sequences[i], 0, &error));
        OK(tare_sequence_evaluate(sequences[i], read_expected("llama").tokens + 20 * i, 11, 0,
                                  &error));
        OK(tare_sequence_save(sequences[i], path, &error));
        OK(tare_sequence_restore(sequences[1 - i], path, &error));
        cr_expect_lt(next_difference(sequences[0], sequences[1]), F32_TOLERANCE);
    }
    tare_sequence_release(sequences[0]);
    tare_sequence_release(sequences[1]);
}
