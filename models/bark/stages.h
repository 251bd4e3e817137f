/* Bark's one graph, for given sizes.
 *
 * The fine transformer predicts six codebooks in turn, each from the sum of the embeddings up to
 * its own and with its own head. Its layers are one stage of the graph, in which gates switch the
 * later embeddings off. That leaves its result in state, for a small stage of each head. */
#ifndef TARE_MODELS_BARK_STAGES_H
#define TARE_MODELS_BARK_STAGES_H

#include "models/bark/codec.h"
#include "models/bark/recipe.h"
#include "models/families/network.h"

enum symbol {
    SYMBOL_TOKENS,
    SYMBOL_OUTPUTS,
    SYMBOL_FIRST_CODE, /* 1 if the coarse stage is to give the logits of that codebook, or 0 */
    SYMBOL_SECOND_CODE,
    SYMBOL_WINDOW, /* it has one size, which keeps the fine stage to one schedule */
    SYMBOL_WANTED_FRAMES,
    SYMBOL_HEAD_FRAMES,
    SYMBOL_CODEC_FRAMES,
    SYMBOL_COUNT
};

enum { HEAD_FRAMES = 64, ALL_STAGES = 15 };

struct head_ports {
    uint32_t stage;
    tare_tensor rows;
    tare_tensor logits; /* of the tokens that may be drawn, and no others */
    uint32_t logit_count;
};

struct causal_ports {
    struct network_ports network;
    struct head_ports heads[COARSE_CODEBOOKS]; /* the semantic stage has the first alone */
    /* The semantic stage adds a second embedding to a token's, where the gate is 1. */
    tare_tensor added_tokens;
    tare_tensor gates;
};

struct fine_ports {
    uint32_t stage;
    tare_tensor codes[MAX_CODEBOOKS];
    tare_tensor gates;
    tare_tensor positions;
    tare_tensor wanted_rows;
    struct head_ports heads[MAX_CODEBOOKS];
};

struct stage_ports {
    struct causal_ports semantic;
    struct causal_ports coarse;
    struct fine_ports fine;
    struct codec_ports codec;
    uint64_t parameter_count;
    uint64_t weight_bytes;
};

struct bark;

/* `stages` has a bit for each tare_speech_stage to build. */
tare_status stages_build(const struct bark *bark, const struct checkpoint *checkpoint,
                         const struct network_sizes *sizes, uint32_t stages, tare_graph **graph,
                         struct stage_ports *ports, tare_error *error);

#endif
