/* Every scaling divides each frequency by something between 1 and its factor. GGUF files carry
 * Llama 3's divisors as a tensor instead, which the graph applies. */
#include "models/families/rotary.h"

#include "support/numbers.h"

#include <math.h>
#include <string.h>

#define ORIGINAL_CONTEXT "original_max_position_embeddings"

struct scaling {
    double base;
    double factor;
    double original_context_tokens;
};

/* `share` is 0 for a frequency that stays as it is, and 1 for one that slows by the whole factor.
 */
static void slow_down(float *frequency, double factor, double share) {
    share = fmin(fmax(share, 0), 1);
    *frequency = (float)(*frequency * (1 - share + share / factor));
}

static void scale_linearly(struct rotary *rotary, struct settings *settings,
                           const struct scaling *scaling) {
    (void)settings;
    for (uint32_t i = 0; i < rotary->pair_count; i++)
        slow_down(&rotary->frequencies[i], scaling->factor, 1);
}

/* The share falls with the number of turns that a pair makes over the original context. */
static void scale_llama3(struct rotary *rotary, struct settings *settings,
                         const struct scaling *scaling) {
    double few_turns = settings_real(settings, NULL, "low_freq_factor", 1);
    double many_turns = settings_real(settings, NULL, "high_freq_factor", 4);
    for (uint32_t i = 0; i < rotary->pair_count; i++) {
        double turns = scaling->original_context_tokens * rotary->frequencies[i] / (2 * M_PI);
        slow_down(&rotary->frequencies[i], scaling->factor,
                  (many_turns - turns) / (many_turns - few_turns));
    }
}

/* The pair, as a real index, that makes so many turns over the original context. */
static double pair_of_turns(const struct rotary *rotary, const struct scaling *scaling,
                            double turns) {
    return rotary->pair_count * log(scaling->original_context_tokens / (2 * M_PI * turns)) /
           log(scaling->base);
}

static double yarn_magnitude(struct settings *settings, double factor) {
    double growth = 0.1 * log(fmax(factor, 1));
    double above = settings_real(settings, NULL, "mscale", 0);
    double below = settings_real(settings, NULL, "mscale_all_dim", 0);
    double usual =
        above > 0 && below > 0 ? (1 + growth * above) / (1 + growth * below) : 1 + growth;
    return settings_real(settings, "rope.scaling.yarn_attn_factor", "attention_factor", usual);
}

/* The share rises with the pair's index, between two pairs chosen by their turns. */
static void scale_yarn(struct rotary *rotary, struct settings *settings,
                       const struct scaling *scaling) {
    settings_expect(settings, "rope.scaling.yarn_ext_factor", "extrapolation_factor", 1);
    settings_expect(settings, "rope.scaling.yarn_log_multiplier", NULL, 0);
    double many_turns = settings_real(settings, "rope.scaling.yarn_beta_fast", "beta_fast", 32);
    double few_turns = settings_real(settings, "rope.scaling.yarn_beta_slow", "beta_slow", 1);
    double first = pair_of_turns(rotary, scaling, many_turns);
    double last = pair_of_turns(rotary, scaling, few_turns);
    if (settings_flag(settings, "rope.scaling.yarn_truncate", "truncate", true)) {
        first = floor(first);
        last = ceil(last);
    }
    first = fmax(first, 0);
    last = fmin(last, 2.0 * rotary->pair_count - 1);
    /* Where the two are one, fmax turns 0 / 0 into a share of 0. */
    for (uint32_t i = 0; i < rotary->pair_count; i++)
        slow_down(&rotary->frequencies[i], scaling->factor, (i - first) / (last - first));
    rotary->magnitude *= (float)yarn_magnitude(settings, scaling->factor);
    rotary->stretched_context_tokens = scaling->factor * scaling->original_context_tokens;
}

static const struct {
    const char *name;
    void (*apply)(struct rotary *, struct settings *, const struct scaling *);
} scalings[] = {{"linear", scale_linearly}, {"llama3", scale_llama3}, {"yarn", scale_yarn}};

/* config.json has the scaling in an object of the older name or of the newer one. */
static const char *find_section(struct settings *settings) {
    const struct value *older = settings_find(settings, NULL, "rope_scaling");
    const char *name =
        older && (older->kind != VALUE_OBJECT || older->count) ? "rope_scaling" : "rope_parameters";
    const struct value *section = settings_find(settings, NULL, name);
    if (section && section->kind != VALUE_OBJECT)
        settings_fail(settings, TARE_ERROR_FORMAT, "the setting %s must be an object", name);
    else if (section)
        for (uint32_t i = 0; i < section->count; i++)
            if (section->items[i].kind == VALUE_OBJECT)
                settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                              "tare cannot run a model with %s for each kind of layer", name);
    return name;
}

static void apply_scaling(struct rotary *rotary, struct settings *settings,
                          struct scaling *scaling) {
    scaling->factor = settings_real(settings, "rope.scale_linear", NULL, 0);
    scaling->factor = settings_real(settings, "rope.scaling.factor", "factor", scaling->factor);
    const char *name = settings_are_gguf(settings) && scaling->factor > 0 ? "linear" : "default";
    name = settings_text(settings, NULL, "type", name);
    name = settings_text(settings, "rope.scaling.type", "rope_type", name);
    if (strcmp(name, "default") == 0 || strcmp(name, "none") == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(scalings); i++) {
        if (strcmp(name, scalings[i].name) != 0)
            continue;
        if (scaling->factor > 0)
            scalings[i].apply(rotary, settings, scaling);
        else
            settings_fail(settings, TARE_ERROR_FORMAT, "the rotary scaling \"%s\" has no factor",
                          name);
        return;
    }
    settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                  "unknown rotary scaling \"%s\"; tare has linear, llama3 and yarn", name);
}

void rotary_read(struct rotary *rotary, struct settings *settings, uint32_t rotated_width,
                 tare_pairing pairing, uint32_t context_tokens) {
    if (rotated_width % 2)
        settings_fail(settings, TARE_ERROR_FORMAT, "heads of %u values cannot rotate in pairs",
                      rotated_width);
    if (settings->status)
        return;
    struct scaling scaling = {
        .base = settings_real(settings, "rope.freq_base", "rope_theta", 10000),
        .original_context_tokens = settings_real(settings, NULL, ORIGINAL_CONTEXT, 0),
    };
    scaling.base = settings_real(settings, NULL, "rotary_emb_base", scaling.base);
    settings->json_prefix = find_section(settings);
    scaling.base = settings_real(settings, NULL, "rope_theta", scaling.base);
    if (scaling.original_context_tokens == 0)
        scaling.original_context_tokens = settings_real(
            settings, "rope.scaling.original_context_length", ORIGINAL_CONTEXT, context_tokens);
    settings_expect(settings, "rope.scaling.alpha", NULL, 0);

    rotary->pair_count = rotated_width / 2;
    rotary->pairing = pairing;
    rotary->magnitude = (float)settings_real(settings, "rope.scaling.attn_factor", NULL, 1);
    /* In F32, as the models were trained: at position 100,000 the last bit is 0.01 radians. */
    for (uint32_t i = 0; i < rotary->pair_count; i++)
        rotary->frequencies[i] =
            1 / powf((float)scaling.base, (float)i / (float)rotary->pair_count);
    apply_scaling(rotary, settings, &scaling);
    settings->json_prefix = NULL;
}
