/* What LLaMA's relatives take from it. */
#ifndef TARE_MODELS_FAMILIES_LLAMA_H
#define TARE_MODELS_FAMILIES_LLAMA_H

#include "models/families/family.h"

extern const struct config_keys llama_keys;
extern const struct tensor_names llama_names;

/* Rotation of whole heads. */
void llama_read_rotary(struct architecture *architecture, struct settings *settings,
                       tare_pairing pairing);
/* A sliding window, which by default the first `full_layer_count` layers lack. */
void llama_read_window(struct architecture *architecture, struct settings *settings,
                       uint32_t full_layer_count);
tare_tensor llama_forward(struct network *network);

#endif
