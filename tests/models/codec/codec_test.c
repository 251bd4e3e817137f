#include "support/numbers.h"
#include "tests/models/codec/rig.h"
#include "tests/models/harness.h"

#include <unistd.h>

TestSuite(codec, .fini = end_test, .timeout = 60);

static tare_status try_rig(struct rig *rig, const char *path, int64_t chunk_frames) {
    tare_runtime *runtime = open_runtime(0);
    tare_status status = rig_open(rig, runtime, path, chunk_frames);
    tare_runtime_release(runtime);
    return status;
}

Test(codec, matches_transformers_in_any_chunks) {
    static const struct {
        const char *name;
        uint32_t frame_samples, opening_frames;
    } folders[] = {{"usual", 40, 7}, {"dilated", 3, 9}, {"zero-padded", 3, 1}};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct rig rig;
        OK(try_rig(&rig, codec_fixture(folders[i].name), FIXTURE_FRAMES));
        cr_assert_eq(rig.settings.frame_samples, folders[i].frame_samples);
        cr_assert_eq(rig.settings.opening_frames, folders[i].opening_frames);
        uint64_t calls = watched.calls;
        rig_check_utterances(&rig);
        cr_expect_eq(watched.calls, calls, "decoding allocated");
        rig_close(&rig);
    }
}

Test(codec, a_refused_chunk_leaves_the_utterance_whole) {
    struct rig rig;
    OK(try_rig(&rig, codec_fixture("usual"), 25));
    struct codec_stream stream = {0};
    const float *samples;
    OK(rig_decode(&rig, &stream, 6, &samples));
    REFUSED(rig_decode(&rig, &stream, 6, &samples), TARE_ERROR_STATE, "at least 7 frames");

    stream = (struct codec_stream){0};
    OK(rig_decode(&rig, &stream, 20, &samples));
    REFUSED(rig_decode(&rig, &stream, 0, &samples), TARE_ERROR_BOUNDS, "1 to 25");
    REFUSED(rig_decode(&rig, &stream, 26, &samples), TARE_ERROR_BOUNDS, "1 to 25");
    struct codec_chunk chunk = {(int32_t[CODEBOOKS]){[5] = 16}, 1, CODEBOOKS, 1, &(int64_t){1}, 1};
    REFUSED(codec_decode(&rig.ports, rig.session, &stream, &chunk, &samples, &error),
            TARE_ERROR_BOUNDS, "holds 16");
    OK(rig_decode(&rig, &stream, 25, &samples));
    const float *expected = rig_read(&rig, "samples.45");
    cr_expect_leq(largest_difference(samples, expected + 20 * 40, 25 * 40), 2e-5);
    rig_close(&rig);
}

Test(codec, names_what_it_cannot_run) {
    static const struct {
        const char *members;
        tare_status status;
        const char *words;
    } cases[] = {
        {"\"use_causal_conv\": false", TARE_ERROR_UNSUPPORTED, "use_causal_conv"},
        {"\"norm_type\": \"time_group_norm\"", TARE_ERROR_UNSUPPORTED, "norm_type"},
        {"\"pad_mode\": \"circular\"", TARE_ERROR_UNSUPPORTED, "pad_mode"},
        {"\"trim_right_ratio\": 0.5", TARE_ERROR_UNSUPPORTED, "trim_right_ratio"},
        {"\"audio_channels\": 2", TARE_ERROR_UNSUPPORTED, "audio_channels"},
        {"\"num_residual_layers\": 4, \"dilation_growth_rate\": 9", TARE_ERROR_UNSUPPORTED,
         "reach"},
        {"\"upsampling_ratios\": []", TARE_ERROR_FORMAT, "upsampling_ratios"},
        {"\"upsampling_ratios\": [2, 0]", TARE_ERROR_FORMAT, "upsampling_ratios"},
        {"\"upsampling_ratios\": [64, 64, 64]", TARE_ERROR_FORMAT, "upsampling_ratios"},
        {"\"upsampling_ratios\": 8", TARE_ERROR_FORMAT, "upsampling_ratios"},
        {"\"num_lstm_layers\": 5", TARE_ERROR_FORMAT, "num_lstm_layers"},
        {"\"num_lstm_layers\": 3", TARE_ERROR_FORMAT, "layers.1.lstm.weight_ih_l2"},
        {"\"kernel_size\": 5", TARE_ERROR_FORMAT,
         "layers.0.conv.weight_v has the shape [16, 6, 7]"},
    };
    cr_assert_eq(symlink(codec_fixture("usual/model.safetensors"),
                         test_text("%s/model.safetensors", test_folder())),
                 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *config =
            test_text("{\"codec_config\": {\"hidden_size\": 6, \"num_filters\": 2, "
                      "\"codebook_size\": 16, \"upsampling_ratios\": [5, 4, 2], %s}}",
                      cases[i].members);
        test_file("config.json", config, strlen(config));
        struct rig rig;
        REFUSED(try_rig(&rig, test_folder(), 8), cases[i].status, cases[i].words);
        rig_close(&rig);
    }
}

Test(codec, survives_each_failed_allocation) {
    tare_runtime *runtime = open_runtime(0);
    const char *path = codec_fixture("zero-padded");
    uint64_t live_bytes = watched.live_bytes;
    tare_status status = TARE_ERROR_MEMORY;
    for (uint64_t nth = 1; status; nth++) {
        struct rig rig;
        watched.refuse_call = watched.calls + nth;
        status = rig_open(&rig, runtime, path, 1);
        rig_close(&rig);
        cr_assert(status == TARE_ERROR_MEMORY || (!status && nth > 10), "%s", error.message);
        cr_assert_eq(watched.live_bytes, live_bytes);
    }
    tare_runtime_release(runtime);
}
