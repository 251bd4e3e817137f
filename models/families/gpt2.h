/* What GPT-2's relatives take from it. */
#ifndef TARE_MODELS_FAMILIES_GPT2_H
#define TARE_MODELS_FAMILIES_GPT2_H

#include "models/families/family.h"

extern const struct config_keys gpt2_keys;
extern const struct tensor_names gpt2_names;

/* Its biases, and whether attention is scaled. */
void gpt2_read_layers(struct architecture *architecture, struct settings *settings);
tare_tensor gpt2_forward(struct network *network);

#endif
