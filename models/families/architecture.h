/* What a checkpoint says about the shape of its model, and the families that tare knows. */
#ifndef TARE_MODELS_FAMILIES_ARCHITECTURE_H
#define TARE_MODELS_FAMILIES_ARCHITECTURE_H

#include "models/families/rotary.h"

/* Positions up to this are exact in F32. */
enum { MAX_CONTEXT_TOKENS = 1 << 24 };

struct architecture {
    const char *name;
    const char *gguf_name;
    tare_task task; /* the family's own */
    const struct family *family;
    uint32_t layer_count;
    uint32_t width;
    uint32_t head_count;
    uint32_t kv_head_count;
    uint32_t head_width;
    uint32_t feed_forward_width;
    uint32_t context_tokens;
    float epsilon;
    tare_op activation;
    float attention_scale;
    bool scales_attention_by_layer; /* divides the scale by the layer's number, from 1 */
    uint32_t biased_parts;          /* a bit for each part that must have a bias; any part may */
    enum { HEAD_TIED_IF_ABSENT, HEAD_TIED, HEAD_SEPARATE } head;
    bool interleaves_heads; /* a joined matrix has each head's query, key and value side by side */
    bool has_parallel_residual; /* the feed-forward reads the layer's input, not attention's result
                                 */
    bool normalises_heads;      /* queries and keys, before they are rotated */
    struct rotary rotary;

    uint32_t window_tokens; /* 0 if attention always reaches back to the start */
    uint32_t first_window_layer;
    const struct value *layer_types; /* if there, it says which layers have the window */
};

/* Finds the names, the task and the family. */
tare_status architecture_identify(struct architecture *architecture,
                                  const struct checkpoint *checkpoint, tare_error *error);
/* Reads the rest of one that was identified. The result refers to the checkpoint. */
tare_status architecture_read(struct architecture *architecture,
                              const struct checkpoint *checkpoint, tare_error *error);
/* For a family's own settings: it turns the first `rotated_width` values of each head. */
void architecture_read_rotary(struct architecture *architecture, struct settings *settings,
                              uint32_t rotated_width, tare_pairing pairing);
/* How many tokens a layer's attention sees, its own included; 0 for all. */
uint32_t architecture_window(const struct architecture *architecture, uint32_t layer);

#endif
