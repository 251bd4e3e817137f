/* A family of models: how its Hugging Face checkpoints name things, and its forward pass. GGUF
 * names are the same in every family. To add one, write its file and a row in architecture.c. */
#ifndef TARE_MODELS_FAMILIES_FAMILY_H
#define TARE_MODELS_FAMILIES_FAMILY_H

#include "models/families/architecture.h"

/* A weight, with its bias if it has one. */
enum part {
    PART_EMBEDDING,
    PART_POSITIONS,
    PART_TOKEN_TYPES,
    PART_EMBEDDING_NORM,
    PART_FINAL_NORM,
    PART_HEAD,
    /* In each layer: */
    PART_ATTENTION_NORM,
    PART_QUERY,
    PART_KEY,
    PART_VALUE,
    PART_QUERY_KEY_VALUE,
    PART_QUERY_NORM,
    PART_KEY_NORM,
    PART_ATTENTION_OUTPUT,
    PART_FEED_FORWARD_NORM,
    PART_GATE,
    PART_UP,
    PART_DOWN,
    PART_ATTENDED_NORM, /* of attention's residual sum */
    PART_OUTPUT_NORM,   /* of the feed-forward's */
    PART_COUNT
};

#define PART_BIT(part) (UINT32_C(1) << (part))
#define QUERY_KEY_VALUE_BITS (PART_BIT(PART_QUERY) | PART_BIT(PART_KEY) | PART_BIT(PART_VALUE))

/* A tensor is called <prefix><layers>.<number>.<part>.weight, or <prefix><part>.weight. */
struct tensor_names {
    const char *prefix; /* a checkpoint may leave it out, and the head never has it */
    const char *layers;
    const char *parts[PART_COUNT];
};

/* Keys of config.json. Those from `kv_head_count` on may be null, or absent from the file. */
struct config_keys {
    const char *layer_count;
    const char *width;
    const char *head_count;
    const char *kv_head_count;
    const char *head_width;
    const char *feed_forward_width;
    const char *context_tokens;
    const char *epsilon;
    const char *activation;
};

struct network;

struct family {
    const struct config_keys *keys;
    const struct tensor_names *names;
    bool transposed; /* a folder stores the layers' matrices as [inputs, outputs] */
    tare_op norm;
    /* Where the checkpoint is silent: */
    tare_op activation;
    float epsilon;
    uint32_t context_tokens;
    bool ties_head;
    /* Reads what is particular to the family, after the rest. */
    void (*configure)(struct architecture *architecture, struct settings *settings);
    /* Returns the logits, [outputs, vocabulary]. */
    tare_tensor (*forward)(struct network *network);
};

extern const struct family bert_family, distilbert_family, gpt2_family, gpt_bigcode_family,
    gpt_neox_family, gptj_family, llama_family, mistral_family, qwen2_family, qwen3_family,
    roberta_family;

#endif
