/* What LLaMA's relatives take from it. */
#ifndef TARE_MODELS_FAMILIES_LLAMA_H
#define TARE_MODELS_FAMILIES_LLAMA_H

#include "models/families/family.h"

#define QUERY_KEY_VALUE_BITS (PART_BIT(PART_QUERY) | PART_BIT(PART_KEY) | PART_BIT(PART_VALUE))

extern const struct config_keys llama_keys;
extern const struct tensor_names llama_names;

/* Rotation of whole heads. */
void llama_read_rotary(struct architecture *architecture, struct settings *settings,
                       tare_pairing pairing);
tare_tensor llama_forward(struct network *network);

#endif
