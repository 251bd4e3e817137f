/* Bark as a kind of model: its settings, and what the API tells of it. */
#include "models/bark/speaker.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { MAX_VOCABULARY = 1 << 24 };

#define KEYS(section)                                                                              \
    (&(const struct config_keys){.layer_count = section ".num_layers",                             \
                                 .width = section ".hidden_size",                                  \
                                 .head_count = section ".num_heads",                               \
                                 .context_tokens = section ".block_size"})

/* A head's name takes no prefix. The fine stage numbers its tables and heads. */
#define NAMES(module)                                                                              \
    (&(const struct tensor_names){.prefix = module ".",                                            \
                                  .layers = "layers",                                              \
                                  .parts = {[PART_EMBEDDING] = "input_embeds_layer",               \
                                            [PART_POSITIONS] = "position_embeds_layer",            \
                                            [PART_FINAL_NORM] = "layernorm_final",                 \
                                            [PART_HEAD] = (module ".lm_head"),                     \
                                            [PART_ATTENTION_NORM] = "layernorm_1",                 \
                                            [PART_QUERY_KEY_VALUE] = "attn.att_proj",              \
                                            [PART_ATTENTION_OUTPUT] = "attn.out_proj",             \
                                            [PART_FEED_FORWARD_NORM] = "layernorm_2",              \
                                            [PART_UP] = "mlp.in_proj",                             \
                                            [PART_DOWN] = "mlp.out_proj"}})

/* Each has biases, unless its settings say otherwise. */
static void configure(struct architecture *architecture, struct settings *settings) {
    (void)settings;
    architecture->biased_parts = ~PART_BIT(PART_HEAD);
}

#define FAMILY(module)                                                                             \
    {                                                                                              \
        .keys = KEYS(module "_config"), .names = NAMES(module), .norm = TARE_OP_LAYER_NORM,        \
        .activation = TARE_OP_GELU, .epsilon = 1e-5F, .context_tokens = 1024,                      \
        .configure = configure,                                                                    \
    }

static const struct {
    const char *name;
    const char *section;
    struct family family;
} STAGES[TARE_SPEECH_STAGES] = {
    {"semantic", "semantic_config", FAMILY("semantic")},
    {"coarse", "coarse_acoustics_config", FAMILY("coarse_acoustics")},
    {"fine", "fine_acoustics_config", FAMILY("fine_acoustics")},
    {.name = "codec"},
};

static void read_transformer(struct transformer *transformer, tare_speech_stage stage,
                             struct settings *settings) {
    struct architecture *a = &transformer->architecture;
    a->family = &STAGES[stage].family;
    if (!settings->status)
        settings->status = architecture_read(a, settings->checkpoint, settings->error);
    settings->json_prefix = STAGES[stage].section;
    transformer->input_count =
        settings_size(settings, NULL, "input_vocab_size", 1, MAX_VOCABULARY, 10048);
    transformer->output_count =
        settings_size(settings, NULL, "output_vocab_size", 1, MAX_VOCABULARY, 10048);
    if (!settings_flag(settings, NULL, "bias", true))
        a->biased_parts = 0;
    if (stage == TARE_SPEECH_FINE) {
        a->biased_parts |= PART_BIT(PART_ATTENTION_NORM) | PART_BIT(PART_FEED_FORWARD_NORM) |
                           PART_BIT(PART_FINAL_NORM);
        settings_expect(settings, NULL, "n_codes_given", 1);
    }
}

/* The recipe and the tokenizer must ask for nothing that the transformers lack. */
static void check_reach(const struct bark *bark, uint32_t word_count, struct settings *settings) {
    const struct recipe *recipe = &bark->recipe;
    const struct semantic_recipe *s = &recipe->semantic;
    int64_t codes = recipe->codebook_size, code_end = s->end_token + COARSE_CODEBOOKS * codes;
    int64_t last_text = max_i64(s->text_offset + (int64_t)word_count - 1, s->text_padding);
    int64_t last_coarse = max_i64(recipe->coarse.padding, recipe->coarse.infer_token);
    int64_t coarse_outputs = bark->transformers[TARE_SPEECH_COARSE].output_count;
    const int64_t needs[TRANSFORMER_COUNT][3] = {
        {max_i64(last_text, max_i64(s->infer_token, s->end_token)) + 1, s->end_token + 1,
         recipe_semantic_context(recipe)},
        {max_i64(last_coarse + 1, coarse_outputs), code_end, recipe_coarse_context(recipe)},
        {codes + 1, codes, recipe->fine.window_frames},
    };
    static const char *const keys[] = {"input_vocab_size", "output_vocab_size", "block_size"};
    for (int stage = 0; stage < TRANSFORMER_COUNT; stage++) {
        const struct transformer *t = &bark->transformers[stage];
        const uint32_t has[] = {t->input_count, t->output_count, t->architecture.context_tokens};
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (has[i] < needs[stage][i])
                settings_fail(settings, TARE_ERROR_FORMAT,
                              "%s.%s is %" PRIu32 ", but generating needs at least %" PRId64,
                              STAGES[stage].section, keys[i], has[i], needs[stage][i]);
    }
    if (bark->codec.codebook_size < codes)
        settings_fail(settings, TARE_ERROR_FORMAT,
                      "the codec's codebooks have %" PRIu32 " codes, but generating needs %" PRId64,
                      bark->codec.codebook_size, codes);
}

/* The model is described by its first stage, and its context is not a choice. */
static tare_status settle(tare_model *model, const struct bark *bark, tare_error *error) {
    uint32_t asked = model->options.context_tokens;
    uint32_t context =
        max_u64(recipe_semantic_context(&bark->recipe), recipe_coarse_context(&bark->recipe));
    if (asked && asked != TARE_CONTEXT_MAX && asked != context)
        return fail(error, TARE_ERROR_BOUNDS,
                    "this model speaks any text in a context of %" PRIu32 " tokens, not %" PRIu32,
                    context, asked);
    struct architecture first = bark->transformers[TARE_SPEECH_SEMANTIC].architecture;
    first.name = model->architecture.name;
    first.task = model->architecture.task;
    first.context_tokens = model->options.context_tokens = context;
    model->architecture = first;
    model->options.logit_rows = 1;
    model->own = bark;
    return TARE_OK;
}

static tare_status read_settings(tare_model *model, tare_error *error) {
    struct bark *bark = region_allocate(&model->region, 1, sizeof *bark);
    if (!bark)
        return fail_memory(error, "opening a model");
    struct settings settings = {.checkpoint = model->checkpoint, .error = error};
    for (int stage = 0; stage < TRANSFORMER_COUNT; stage++)
        read_transformer(&bark->transformers[stage], stage, &settings);
    recipe_read(&bark->recipe, &settings);
    if (!settings.status)
        settings.status = codec_configure(model->checkpoint, &bark->codec, error);
    check_reach(bark, model->vocabulary.token_count, &settings);
    if (!settings.status)
        settings.status = presets_read(&bark->presets, model->checkpoint, &model->region, error);
    return settings.status ? settings.status : settle(model, bark, error);
}

static tare_status build(const tare_model *model, struct candidate *candidate, tare_graph **graph,
                         tare_error *error) {
    tare_status status = stages_build(model->own, model->checkpoint, &candidate->sizes, ALL_STAGES,
                                      graph, &candidate->stages, error);
    candidate->ports.parameter_count = candidate->stages.parameter_count;
    candidate->ports.weight_bytes = candidate->stages.weight_bytes;
    return status;
}

const struct model_kind speaking_kind = {read_settings, build, speaker_bytes};

/* ---- The API ---- */

static const struct bark *bark_of(const tare_model *model) {
    return model && model->kind == &speaking_kind ? model->own : NULL;
}

uint32_t tare_speech_sample_rate(const tare_model *model) {
    const struct bark *bark = bark_of(model);
    return bark ? bark->codec.sample_rate : 0;
}

const char *tare_speech_voice(const tare_model *model, uint32_t index) {
    const struct bark *bark = bark_of(model);
    return bark && index < bark->presets.count ? bark->presets.voices[index].name : NULL;
}

const char *tare_speech_stage_name(tare_speech_stage stage) {
    return stage >= 0 && stage < TARE_SPEECH_STAGES ? STAGES[stage].name : NULL;
}

tare_status tare_speech_plan_stage(const tare_model *model, tare_speech_stage stage,
                                   tare_plan **plan, tare_error *error) {
    if (plan)
        *plan = NULL;
    if (!model || !plan)
        return fail_null(error, __func__);
    if (!bark_of(model))
        return fail(error, TARE_ERROR_STATE, "a %s model has no stages of speech",
                    model->architecture.name);
    if (!tare_speech_stage_name(stage))
        return fail(error, TARE_ERROR_BOUNDS, "there is no stage %" PRId32, stage);
    tare_graph *graph;
    struct stage_ports ports;
    tare_status status = stages_build(model->own, model->checkpoint, &model->chosen.sizes,
                                      1U << stage, &graph, &ports, error);
    if (status)
        return status;
    status = tare_plan_create(graph, NULL, plan, error);
    tare_graph_release(graph);
    return status;
}
