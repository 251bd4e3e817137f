/* Reads an EnCodec configuration, with the defaults of transformers. */
#include "models/bark/codec.h"
#include "models/families/settings.h"
#include "support/numbers.h"

#include <string.h>

enum { MAX_RATIO = 64, MAX_FRAME_SAMPLES = 1 << 14, MAX_WIDTH = 1 << 14, MAX_TAPS = 32 };

static void read_ratios(struct settings *source, struct codec_settings *settings) {
    const struct value *given = settings_find(source, NULL, "upsampling_ratios");
    if (!given)
        return;
    uint32_t count = given->kind == VALUE_ARRAY ? given->count : 0;
    bool is_sound = count >= 1 && count <= CODEC_MAX_RATIOS;
    uint64_t product = 1;
    for (uint32_t i = 0; is_sound && i < count; i++) {
        int64_t ratio = value_natural(value_item(given, i));
        is_sound = ratio >= 1 && ratio <= MAX_RATIO && (product *= ratio) <= MAX_FRAME_SAMPLES;
        settings->ratios[i] = (uint32_t)ratio;
    }
    settings->ratio_count = count;
    settings->frame_samples = (uint32_t)product;
    if (!is_sound)
        settings_fail(source, TARE_ERROR_FORMAT,
                      "codec_config.upsampling_ratios must be 1 to %d integers from 1 to %d, whose "
                      "product is at most %d",
                      CODEC_MAX_RATIOS, MAX_RATIO, MAX_FRAME_SAMPLES);
}

/* Each of these makes a sample depend on later frames, or on the whole utterance. */
static void refuse_other_kinds(struct settings *source, const char *padding) {
    const char *norm = settings_text(source, NULL, "norm_type", "weight_norm");
    const char *key = !settings_flag(source, NULL, "use_causal_conv", true) ? "use_causal_conv"
                      : strcmp(norm, "weight_norm") != 0                    ? "norm_type"
                      : strcmp(padding, "reflect") != 0 && strcmp(padding, "constant") != 0
                          ? "pad_mode"
                          : NULL;
    if (key)
        settings_fail(source, TARE_ERROR_UNSUPPORTED,
                      "tare cannot run a model with this codec_config.%s", key);
    settings_expect(source, NULL, "trim_right_ratio", 1);
}

/* A mirror of n steps needs n + 1. The first convolution has one step a frame, and the residual
 * blocks have the fewest after the first upsampling. */
static uint64_t count_opening_frames(const struct codec_settings *settings) {
    uint64_t reach = settings->block_count ? settings->block_taps - 1 : 0;
    for (uint32_t block = 1; block < settings->block_count; block++)
        reach *= settings->dilation_growth;
    return max_u64(max_u64(settings->first_taps, divide_up(reach + 1, settings->ratios[0])),
                   divide_up(settings->last_taps, settings->frame_samples));
}

tare_status codec_configure(const struct checkpoint *checkpoint, struct codec_settings *settings,
                            tare_error *error) {
    struct settings *source =
        &(struct settings){.checkpoint = checkpoint, .json_prefix = "codec_config", .error = error};
    *settings =
        (struct codec_settings){.frame_samples = 320, .ratio_count = 4, .ratios = {8, 5, 4, 2}};
    settings->sample_rate = settings_size(source, NULL, "sampling_rate", 1, 1 << 20, 24000);
    settings->codebook_size = settings_size(source, NULL, "codebook_size", 1, 1 << 20, 1024);
    settings->code_width = settings_size(source, NULL, "hidden_size", 1, MAX_WIDTH, 128);
    settings->filters = settings_size(source, NULL, "num_filters", 1, MAX_WIDTH, 32);
    settings->block_count =
        settings_size(source, NULL, "num_residual_layers", 0, CODEC_MAX_BLOCKS, 1);
    settings->lstm_layers =
        settings_size(source, NULL, "num_lstm_layers", 1, CODEC_MAX_LSTM_LAYERS, 2);
    settings->first_taps = settings_size(source, NULL, "kernel_size", 1, MAX_TAPS, 7);
    settings->last_taps = settings_size(source, NULL, "last_kernel_size", 1, MAX_TAPS, 7);
    settings->block_taps = settings_size(source, NULL, "residual_kernel_size", 1, MAX_TAPS, 3);
    settings->dilation_growth = settings_size(source, NULL, "dilation_growth_rate", 1, MAX_TAPS, 2);
    settings->compression = settings_size(source, NULL, "compress", 1, settings->filters, 2);
    settings->has_shortcut = settings_flag(source, NULL, "use_conv_shortcut", true);
    read_ratios(source, settings);
    const char *padding = settings_text(source, NULL, "pad_mode", "reflect");
    refuse_other_kinds(source, padding);
    settings_expect(source, NULL, "audio_channels", 1);
    settings_expect(source, NULL, "codebook_dim", settings->code_width);
    if (source->status)
        return source->status;

    uint64_t frames = count_opening_frames(settings);
    if (frames > CODEC_CHUNK_FRAMES)
        settings_fail(source, TARE_ERROR_UNSUPPORTED,
                      "the codec's residual blocks reach over more than %d frames",
                      CODEC_CHUNK_FRAMES);
    settings->is_mirrored = strcmp(padding, "reflect") == 0;
    settings->opening_frames = settings->is_mirrored ? (uint32_t)frames : 1;
    return source->status;
}
