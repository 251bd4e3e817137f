/* What a Bark folder says of its model. */
#ifndef TARE_MODELS_BARK_BARK_H
#define TARE_MODELS_BARK_BARK_H

#include "models/bark/codec.h"
#include "models/bark/voice.h"
#include "models/families/architecture.h"

#include <tare/speech.h>

enum { TRANSFORMER_COUNT = TARE_SPEECH_CODEC };

struct transformer {
    struct architecture architecture;
    uint32_t input_count; /* of tokens */
    uint32_t output_count;
};

struct bark {
    struct transformer transformers[TRANSFORMER_COUNT]; /* by stage */
    struct codec_settings codec;
    struct recipe recipe;
    struct presets presets;
};

#endif
