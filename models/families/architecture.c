#include "models/families/family.h"

#include "support/numbers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LAYERS = 1 << 12, MAX_HEADS = 1 << 12, MAX_WIDTH = 1 << 22 };

static const struct {
    const char *model_type;
    const char *gguf_name; /* null if GGUF has no name for this family alone */
    const struct family *family;
    tare_task task;
} families[] = {
    {"bert", "bert", &bert_family, TARE_TASK_EMBED},
    {"distilbert", NULL, &distilbert_family, TARE_TASK_EMBED},
    {"bark", NULL, NULL, TARE_TASK_SPEAK}, /* its stages are families of their own */
    {"gpt2", "gpt2", &gpt2_family, TARE_TASK_GENERATE},
    {"gpt_bigcode", "starcoder", &gpt_bigcode_family, TARE_TASK_GENERATE},
    {"gpt_neox", "gptneox", &gpt_neox_family, TARE_TASK_GENERATE},
    {"gptj", NULL, &gptj_family, TARE_TASK_GENERATE},
    {"llama", "llama", &llama_family, TARE_TASK_GENERATE},
    {"mistral", NULL, &mistral_family, TARE_TASK_GENERATE},
    {"qwen2", "qwen2", &qwen2_family, TARE_TASK_GENERATE},
    {"qwen3", "qwen3", &qwen3_family, TARE_TASK_GENERATE},
    {"roberta", NULL, &roberta_family, TARE_TASK_EMBED},
};

static const struct {
    const char *name;
    tare_op op;
} activations[] = {
    {"gelu", TARE_OP_GELU},          {"gelu_fast", TARE_OP_GELU_TANH},
    {"gelu_new", TARE_OP_GELU_TANH}, {"gelu_pytorch_tanh", TARE_OP_GELU_TANH},
    {"relu", TARE_OP_RELU},          {"silu", TARE_OP_SILU},
    {"swish", TARE_OP_SILU},
};

static void find_family(struct architecture *architecture, struct settings *settings) {
    const char *name = "";
    settings->status = checkpoint_string(
        settings->checkpoint, settings_are_gguf(settings) ? "general.architecture" : "model_type",
        SETTING_REQUIRED, &name, settings->error);
    char known[256] = "";
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const char *own =
            settings_are_gguf(settings) ? families[i].gguf_name : families[i].model_type;
        if (!own)
            continue;
        if (strcmp(name, own) == 0) {
            architecture->name = families[i].model_type;
            architecture->family = families[i].family;
            architecture->gguf_name = families[i].gguf_name;
            architecture->task = families[i].task;
            return;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", own);
    }
    settings_fail(settings, TARE_ERROR_UNSUPPORTED, "unknown architecture \"%s\"; tare runs %s",
                  name, known);
}

static void read_sizes(struct architecture *a, struct settings *settings) {
    const struct config_keys *keys = a->family->keys;
    a->layer_count =
        settings_size(settings, "block_count", keys->layer_count, 1, MAX_LAYERS, REQUIRED_SIZE);
    a->width =
        settings_size(settings, "embedding_length", keys->width, 1, MAX_WIDTH, REQUIRED_SIZE);
    a->head_count = settings_size(settings, "attention.head_count", keys->head_count, 1, MAX_HEADS,
                                  REQUIRED_SIZE);
    a->kv_head_count = settings_size(settings, "attention.head_count_kv", keys->kv_head_count, 1,
                                     MAX_HEADS, a->head_count);
    a->head_width = settings_size(settings, "attention.key_length", keys->head_width, 1,
                                  MAX_HEAD_WIDTH, a->width / a->head_count);
    a->feed_forward_width = settings_size(settings, "feed_forward_length", keys->feed_forward_width,
                                          1, MAX_WIDTH, 4 * a->width);
    a->context_tokens = settings_size(settings, "context_length", keys->context_tokens, 1,
                                      UINT32_MAX, a->family->context_tokens);
    if (a->head_count % a->kv_head_count)
        settings_fail(settings, TARE_ERROR_FORMAT, "%u heads cannot share %u heads of keys evenly",
                      a->head_count, a->kv_head_count);
    if (a->head_width < 1 || a->head_width > MAX_HEAD_WIDTH)
        settings_fail(settings, TARE_ERROR_FORMAT,
                      "a width of %u in %u heads gives %u values each, not from 1 to %d", a->width,
                      a->head_count, a->head_width, MAX_HEAD_WIDTH);
}

static tare_op read_activation(const struct family *family, struct settings *settings) {
    const char *name = settings_text(settings, NULL, family->keys->activation, NULL);
    if (!name)
        return family->activation;
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (strcmp(name, activations[i].name) == 0)
            return activations[i].op;
    settings_fail(settings, TARE_ERROR_UNSUPPORTED, "unknown activation \"%s\"", name);
    return 0;
}

static void read_common(struct architecture *a, struct settings *settings) {
    const struct family *family = a->family;
    settings_expect(settings, "expert_count", "quantization_config", 0);
    settings_expect(settings, "attention.sliding_window_pattern", NULL, 0);
    read_sizes(a, settings);
    settings_expect(settings, "attention.value_length", NULL, a->head_width);
    const char *epsilon_key = family->norm == TARE_OP_RMS_NORM ? "attention.layer_norm_rms_epsilon"
                                                               : "attention.layer_norm_epsilon";
    a->epsilon =
        (float)settings_real(settings, epsilon_key, family->keys->epsilon, family->epsilon);
    a->activation = read_activation(family, settings);
    a->attention_scale =
        (float)settings_real(settings, "attention.scale", NULL, 1 / sqrt(a->head_width));
    a->window_tokens = settings_size(settings, "attention.sliding_window", NULL, 0, UINT32_MAX, 0);

    /* A GGUF file's own head may be stored more finely than the embedding that it is tied to. */
    if (settings_are_gguf(settings))
        a->head = HEAD_TIED_IF_ABSENT;
    else if (settings_flag(settings, NULL, "tie_word_embeddings", family->ties_head))
        a->head = HEAD_TIED;
    else if (settings_find(settings, NULL, "tie_word_embeddings"))
        a->head = HEAD_SEPARATE;
}

tare_status architecture_identify(struct architecture *architecture,
                                  const struct checkpoint *checkpoint, tare_error *error) {
    *architecture = (struct architecture){0};
    struct settings settings = {.checkpoint = checkpoint, .error = error};
    find_family(architecture, &settings);
    return settings.status;
}

tare_status architecture_read(struct architecture *architecture,
                              const struct checkpoint *checkpoint, tare_error *error) {
    struct settings settings = {
        .checkpoint = checkpoint, .gguf_prefix = architecture->gguf_name, .error = error};
    read_common(architecture, &settings);
    architecture->family->configure(architecture, &settings);
    double reach =
        fmax(architecture->context_tokens, architecture->rotary.stretched_context_tokens);
    architecture->context_tokens = (uint32_t)fmin(reach, MAX_CONTEXT_TOKENS);
    return settings.status;
}

void architecture_read_rotary(struct architecture *architecture, struct settings *settings,
                              uint32_t rotated_width, tare_pairing pairing) {
    if (rotated_width == 0 || rotated_width > architecture->head_width)
        settings_fail(settings, TARE_ERROR_FORMAT, "cannot rotate %u of a head's %u values",
                      rotated_width, architecture->head_width);
    rotary_read(&architecture->rotary, settings, rotated_width, pairing,
                architecture->context_tokens);
}

uint32_t architecture_window(const struct architecture *architecture, uint32_t layer) {
    bool slides =
        architecture->layer_types
            ? value_equals(value_item(architecture->layer_types, layer), "sliding_attention")
            : layer >= architecture->first_window_layer;
    return slides ? architecture->window_tokens : 0;
}
