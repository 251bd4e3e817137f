#include "models/generation/sampler.h"

#include "support/error.h"
#include "support/handle.h"

#include <float.h>
#include <math.h>

/* SplitMix64, for which any state is a good seed. Uniform in [0, 1). */
static double random_uniform(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static bool within(float value, float max) {
    return value >= 0 && value <= max;
}

tare_status sampler_configure(struct sampler *sampler, const tare_sampling_options *options,
                              tare_error *error) {
    tare_sampling_options read;
    tare_status status = options_read(&read, sizeof read, options, "tare_sampling_options", error);
    if (status)
        return status;
    if (!within(read.temperature, FLT_MAX))
        return fail(error, TARE_ERROR_ARGUMENT, "the temperature must be finite and at least 0");
    if (!within(read.repetition_penalty, FLT_MAX))
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the repetition penalty must be finite and at least 0");
    if (!within(read.top_p, 1) || !within(read.min_p, 1))
        return fail(error, TARE_ERROR_ARGUMENT, "%s must be from 0 to 1",
                    within(read.top_p, 1) ? "min-p" : "top-p");
    sampler->options = read;
    sampler->random_state = read.seed;
    return TARE_OK;
}

static tare_status find_largest(const struct sampler *sampler, float *largest, tare_error *error) {
    if (!scores_largest(&sampler->scores, largest))
        return fail(error, TARE_ERROR_NUMERIC,
                    "the model gave a logit that is not finite: its weights may be damaged, or its "
                    "values too large for an f16 cache");
    return TARE_OK;
}

/* Each starts from the model's own logit, so a token that recurs is penalised once. */
static void penalise(const struct sampler *sampler, const float *logits, const tare_token *history,
                     uint32_t history_count) {
    float penalty = sampler->options.repetition_penalty;
    uint32_t recent = sampler->options.repetition_tokens;
    if (penalty == 0 || penalty == 1)
        return;
    for (uint32_t i = recent && recent < history_count ? history_count - recent : 0;
         i < history_count; i++) {
        float logit = logits[history[i]];
        sampler->scores.values[history[i]] = logit > 0 ? logit / penalty : logit * penalty;
    }
}

static tare_status filter(const struct sampler *sampler, const tare_token *history,
                          uint32_t history_count, float *largest, tare_error *error) {
    const struct scores *scores = &sampler->scores;
    if (sampler->options.filter(sampler->options.filter_context, history, history_count,
                                scores->values, scores->count))
        return fail(error, TARE_ERROR_CANCELLED, "the filter cancelled the draw");
    for (uint32_t i = 0; i < scores->count; i++)
        scores->values[i] = scores->values[i] < -FLT_MAX ? -FLT_MAX : scores->values[i];
    if (!scores_largest(scores, largest))
        return fail(error, TARE_ERROR_ARGUMENT, "the filter made a logit NaN or plus infinity");
    if (*largest == -FLT_MAX)
        return fail(error, TARE_ERROR_ARGUMENT, "the filter ruled out every token");
    return TARE_OK;
}

static bool uses_top_p(const tare_sampling_options *options) {
    return options->top_p != 0 && options->top_p != 1;
}

/* Logits up to this need no weight. Min-p is applied exactly to the weights, so here it leaves a
 * margin; and top-p needs the weight of what min-p leaves out. */
static float find_cutoff(const struct sampler *sampler, float largest) {
    const tare_sampling_options *options = &sampler->options;
    if (options->top_k && options->top_k < sampler->scores.count)
        return scores_cutoff(&sampler->scores, largest, options->top_k);
    if (options->min_p == 0 || uses_top_p(options))
        return -FLT_MAX;
    float least = largest + options->temperature * (logf(options->min_p) - 0.01F);
    return fmaxf(nextafterf(least, -INFINITY), -FLT_MAX);
}

/* Top-p by rejection. A token is in the nucleus if the likelier ones sum to less than p. If the one
 * drawn is not, neither is any as unlikely, so the next draw is among the likelier. Each draw is
 * from a set that holds the whole nucleus, which makes the result exact, after 1 + ln(1 / p) draws
 * on average. */
static uint32_t draw_weighted(struct sampler *sampler, double total) {
    const struct scores *scores = &sampler->scores;
    const tare_sampling_options *options = &sampler->options;
    /* The largest weight is 1. */
    float floor = nextafterf(options->min_p, 0);
    double mass = floor > 0 ? scores_sum(scores, floor) : total;
    for (;;) {
        uint32_t index =
            scores_locate(scores, floor, mass * random_uniform(&sampler->random_state));
        if (!uses_top_p(options))
            return index;
        floor = scores->values[index];
        mass = scores_sum(scores, floor);
        if (mass == 0 || mass < options->top_p * total)
            return index;
    }
}

tare_status sampler_draw(struct sampler *sampler, const float *logits, const tare_token *history,
                         uint32_t history_count, tare_token *token, tare_error *error) {
    const struct scores *scores = &sampler->scores;
    const tare_sampling_options *options = &sampler->options;
    scores_load(scores, logits);
    penalise(sampler, logits, history, history_count);
    float largest;
    tare_status status = find_largest(sampler, &largest, error);
    if (!status && options->filter)
        status = filter(sampler, history, history_count, &largest, error);
    if (status)
        return status;
    if (options->temperature < FLT_MIN || options->top_k == 1) {
        *token = (tare_token)scores_find(scores, largest);
        return TARE_OK;
    }
    float cutoff = find_cutoff(sampler, largest);
    double total = scores_exponentiate(scores, largest, 1 / options->temperature, cutoff);
    *token = (tare_token)draw_weighted(sampler, total);
    return TARE_OK;
}

tare_status sampler_log_probability(struct sampler *sampler, const float *logits, tare_token token,
                                    float *log_probability, tare_error *error) {
    scores_load(&sampler->scores, logits);
    float largest;
    tare_status status = find_largest(sampler, &largest, error);
    if (status)
        return status;
    double total = scores_exponentiate(&sampler->scores, largest, 1, -FLT_MAX);
    *log_probability = (float)((double)logits[token] - largest - log(total));
    return TARE_OK;
}

/* Of equal logits, the lower token comes first. */
static bool is_likelier(tare_choice a, tare_choice b) {
    return a.log_probability > b.log_probability ||
           (a.log_probability == b.log_probability && a.token < b.token);
}

/* Puts `choice` at or below `at` in a heap that has the least likely on top. */
static void sift(tare_choice *heap, uint32_t count, uint32_t at, tare_choice choice) {
    for (uint32_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_likelier(heap[child], heap[child + 1]);
        if (!is_likelier(choice, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = choice;
}

tare_status sampler_top(struct sampler *sampler, const float *logits, tare_choice *choices,
                        uint32_t count, tare_error *error) {
    if (!count)
        return TARE_OK;
    for (uint32_t i = count; i--;)
        sift(choices, count, i, (tare_choice){(tare_token)i, logits[i]});
    for (uint32_t i = count; i < sampler->scores.count; i++)
        if (logits[i] > choices[0].log_probability)
            sift(choices, count, 0, (tare_choice){(tare_token)i, logits[i]});
    for (uint32_t left = count - 1; left; left--) {
        tare_choice least = choices[0];
        sift(choices, left, 0, choices[left]);
        choices[left] = least;
    }
    float best = 0, largest = choices[0].log_probability;
    tare_status status = sampler_log_probability(sampler, logits, choices[0].token, &best, error);
    for (uint32_t i = 0; i < count; i++)
        choices[i].log_probability = (choices[i].log_probability - largest) + best;
    return status;
}
