#include "conformance/case.h"
#include "conformance/values.h"

#include <math.h>

/* Where the keys and values lie. */
enum home { PRIVATE_STATE, PUBLIC_STATE, WEIGHTS, PERMUTED_INPUTS };
enum mask { NO_SPANS, CAUSAL, WINDOW, SCATTERED, PACKED_TEXTS, SEQUENCES };

struct problem {
    tare_type type;
    enum home home;
    enum mask mask;
    int64_t tokens, key_heads, group, width, slots;
    int64_t bias_heads; /* 0 for no bias */
    float scale;        /* 0 for the default */
};

static const tare_type cache_types[] = {TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_Q8_0};

static void choose_span(struct trial *trial, const struct problem *problem, int64_t token,
                        int32_t *span) {
    int64_t first = 0, end = problem->slots;
    if (problem->mask == SCATTERED) {
        first = trial_random(trial) % (problem->slots + 1);
        end = min_i64(first + trial_random(trial) % 40 * (token % 5), end);
    } else if (problem->mask == PACKED_TEXTS) {
        /* Of 1, 4, 9 tokens and so on. */
        int64_t text = 1;
        for (; first + text * text <= token; text++)
            first += text * text;
        end = min_i64(first + text * text, end);
    } else if (problem->mask == SEQUENCES) {
        /* Each token has a part of the slots to itself, in any order, and the second sees none. */
        int64_t part = problem->slots / problem->tokens;
        first = token * 3 % problem->tokens * part;
        end = token == 1 ? first : first + part - trial_random(trial) % (part / 2);
    } else if (problem->mask != NO_SPANS) {
        end = max_i64(end - 2 - problem->tokens + token, 0);
        first = problem->mask == WINDOW ? max_i64(end - 1 - problem->slots / 3, 0) : 0;
    }
    span[0] = (int32_t)first;
    span[1] = (int32_t)end;
}

/* Keys or values, [slots, key_heads, width], which also go in `values`. */
static tare_tensor make_cache(struct trial *trial, const struct problem *problem, const bool *stale,
                              float *values) {
    int64_t slots = problem->slots, heads = problem->key_heads, width = problem->width;
    int64_t count = slots * heads * width;
    const void *data =
        trial_exact_values(trial, problem->type, values, count, stale, heads * width);
    if (problem->home == WEIGHTS)
        return trial_weight(trial, problem->type, DIMS(slots, heads, width), data);
    if (problem->home == PERMUTED_INPUTS) {
        struct sample x = trial_input(trial, DIMS(heads, slots, width));
        for (int64_t i = 0; i < count; i++)
            x.values[i] =
                values[(i / width % slots * heads + i / width / slots) * width + i % width];
        return tare_graph_permute(trial->graph, x.tensor, (uint32_t[]){1, 0, 2});
    }
    struct sample x = trial_input(trial, DIMS(slots, heads, width));
    struct sample rows = trial_integers(trial, DIMS(slots));
    for (int64_t i = 0; i < count; i++) {
        int64_t row = i / (heads * width);
        rows.integers[row] = (int32_t)(slots - 1 - row);
        x.values[i] = values[rows.integers[row] * heads * width + i % (heads * width)];
    }
    tare_tensor state =
        tare_graph_state(trial->graph, "cache", problem->type, DIMS(slots, heads, width));
    state = tare_graph_write(trial->graph, state, rows.tensor, x.tensor);
    if (problem->home == PUBLIC_STATE)
        trial_output(trial, tare_graph_cast(trial->graph, state, TARE_TYPE_F32));
    return state;
}

/* One query against one head, whose slots are `stride` apart. */
static void reference(const struct problem *problem, double *output, const float *query,
                      const float *keys, const float *values, const int32_t *span,
                      const float *bias, double *scores) {
    int64_t width = problem->width, stride = problem->key_heads * width;
    double scale = problem->scale != 0 ? problem->scale : 1 / sqrt((double)width);
    double largest = -INFINITY, sum = 0;
    for (int64_t slot = span[0]; slot < span[1]; slot++) {
        double dot = 0;
        for (int64_t i = 0; i < width; i++)
            dot += (double)query[i] * keys[slot * stride + i];
        scores[slot] = dot * scale + (bias ? bias[slot] : 0);
        largest = fmax(largest, scores[slot]);
    }
    if (largest == -INFINITY && span[0] < span[1] && !isnan(scores[span[0]]))
        return;
    for (int64_t slot = span[0]; slot < span[1]; slot++)
        sum += scores[slot] = exp(scores[slot] - largest);
    for (int64_t slot = span[0]; slot < span[1]; slot++) {
        double weight = scores[slot] / sum;
        for (int64_t i = 0; i < width; i++)
            output[i] += weight * values[slot * stride + i];
    }
}

static struct sample make_bias(struct trial *trial, const struct problem *problem,
                               tare_dim tokens) {
    if (!problem->bias_heads)
        return (struct sample){0};
    struct sample bias = trial_input(trial, DIMS(problem->bias_heads, tokens, problem->slots));
    /* The second row is masked whole, and the third for longer than a tile. */
    for (int64_t i = 0; i < bias.count; i++) {
        int64_t row = i / problem->slots;
        bool is_masked = i % 7 == 3 || row == 1 || (row == 2 && i % problem->slots < 260);
        bias.values[i] = is_masked ? -INFINITY : bias.values[i] * 3;
    }
    return bias;
}

static void check(struct trial *trial, struct problem problem) {
    int64_t heads = problem.key_heads * problem.group, width = problem.width;
    trial_begin(trial, "type %d, home %d, mask %d, %d tokens, %d x %d heads of %d, %d slots",
                problem.type, problem.home, problem.mask, (int)problem.tokens,
                (int)problem.key_heads, (int)problem.group, (int)width, (int)problem.slots);
    tare_dim tokens = trial_symbol(trial, problem.tokens,
                                   problem.tokens + trial_random(trial) % 2 + !problem.tokens);
    struct sample queries = trial_input(trial, DIMS(tokens, heads, width));
    struct sample spans = trial_integers(trial, DIMS(tokens, 2));
    struct sample bias = make_bias(trial, &problem, tokens);

    /* Slots that no token sees are NaN. So is one that only the last sees, which must not spread.
     */
    bool *stale = trial_allocate(trial, problem.slots, sizeof *stale);
    for (int64_t slot = 0; slot < problem.slots; slot++)
        stale[slot] = true;
    for (int64_t token = 0; token < problem.tokens; token++) {
        int32_t *span = spans.integers + 2 * token;
        choose_span(trial, &problem, token, span);
        bool is_spoilt = problem.mask == CAUSAL && token > 2 && token + 1 == problem.tokens;
        for (int64_t slot = span[0]; slot < span[1] - is_spoilt; slot++)
            stale[slot] = false;
    }
    int64_t cache_count = problem.slots * problem.key_heads * width;
    float *keys = trial_allocate(trial, 2 * cache_count, sizeof *keys),
          *values = keys + cache_count;
    tare_tensor key_tensor = make_cache(trial, &problem, stale, keys);
    tare_tensor value_tensor = make_cache(trial, &problem, stale, values);

    double *expected = trial_allocate(trial, queries.count, sizeof *expected);
    double *scores = trial_allocate(trial, problem.slots, sizeof *scores);
    for (int64_t i = 0; i < queries.count; i++)
        queries.values[i] *= 4;
    for (int64_t row = 0; row < problem.tokens * heads; row++) {
        int64_t token = row / heads, head = row % heads, start = head / problem.group * width;
        int64_t bias_row = (problem.bias_heads > 1 ? head : 0) * problem.tokens + token;
        reference(&problem, expected + row * width, queries.values + row * width, keys + start,
                  values + start, spans.integers + 2 * token,
                  bias.values ? bias.values + bias_row * problem.slots : NULL, scores);
    }

    tare_attention_options options = {.struct_size = sizeof options,
                                      .scale = problem.scale,
                                      .spans = problem.mask == NO_SPANS ? 0 : spans.tensor,
                                      .bias = bias.tensor};
    /* Between two copies, it may run in place. */
    tare_tensor y = tare_graph_cast(trial->graph, queries.tensor, TARE_TYPE_F32);
    y = tare_graph_attention(trial->graph, y, key_tensor, value_tensor, &options);
    y = trial_output(trial, tare_graph_cast(trial->graph, y, TARE_TYPE_F32));
    /* A score's rounding error grows with the scale, and becomes a weight's relative error. */
    trial_compare(trial, y, expected, 3e-6 * fmax(1, problem.scale * sqrt((double)width)), 0);
}

CASE(attention, decoding_with_every_group) {
    static const int groups[] = {1, 2, 3, 4, 5, 6, 7, 8, 48};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (int type = 0; type < 3; type++)
            check(trial, (struct problem){cache_types[type], PRIVATE_STATE, CAUSAL, 1, 1 + i % 2,
                                          groups[i], i % 3 ? 64 : 128, 60 + 37 * i, .scale = 0});
}

CASE(attention, a_long_context_in_splits) {
    for (enum mask mask = CAUSAL; mask <= SCATTERED; mask++)
        check(trial, (struct problem){cache_types[mask - 1], PRIVATE_STATE, mask, 3, 2, 3, 32, 2500,
                                      .bias_heads = mask == WINDOW});
    check(trial, (struct problem){TARE_TYPE_F32, WEIGHTS, NO_SPANS, 1, 1, 2, 1, 70001, .scale = 0});
}

CASE(attention, prefill_in_every_layout) {
    for (enum home home = PRIVATE_STATE; home <= WEIGHTS; home++)
        for (int type = 0; type < 3; type++)
            check(trial, (struct problem){cache_types[type], home, CAUSAL + (home + type) % 3, 37,
                                          2, 3 + type, 32, 215, .scale = 0});
    check(trial,
          (struct problem){TARE_TYPE_F16, PRIVATE_STATE, CAUSAL, 210, 1, 1, 64, 213, .scale = 0});
    check(trial,
          (struct problem){TARE_TYPE_F16, PRIVATE_STATE, CAUSAL, 5, 1, 7, 288, 21, .scale = 0});
    check(trial,
          (struct problem){TARE_TYPE_Q8_0, PRIVATE_STATE, CAUSAL, 5, 1, 7, 288, 21, .scale = 0});
}

/* The usual cache and widths, for which a device may have kernels of their own. */
CASE(attention, prefill_with_wide_heads) {
    for (enum mask mask = CAUSAL; mask <= PACKED_TEXTS; mask++)
        check(trial, (struct problem){TARE_TYPE_F16, PRIVATE_STATE, mask, 41, 2, mask,
                                      mask % 2 ? 128 : 96, mask == CAUSAL ? 700 : 90, .scale = 0});
}

CASE(attention, texts_side_by_side_without_a_cache) {
    check(trial,
          (struct problem){TARE_TYPE_F32, WEIGHTS, PACKED_TEXTS, 150, 2, 1, 32, 150, .scale = 0});
    check(trial, (struct problem){TARE_TYPE_F32, PERMUTED_INPUTS, PACKED_TEXTS, 35, 1, 3, 13, 35,
                                  .scale = 0});
    check(trial, (struct problem){TARE_TYPE_F32, WEIGHTS, CAUSAL, 9, 1, 1, 20, 900, .scale = 20});
}

CASE(attention, one_token_for_each_of_several_sequences) {
    for (int type = 0; type < 3; type++)
        check(trial, (struct problem){cache_types[type], PRIVATE_STATE, SEQUENCES, 4, 2,
                                      1 + 3 * type, 32, type == 1 ? 3001 : 203, .scale = 0});
    check(trial, (struct problem){TARE_TYPE_F32, WEIGHTS, SEQUENCES, 5, 1, 9, 16, 333, .scale = 0});
}

CASE(attention, scores_far_apart) {
    for (int tokens = 1; tokens < 30; tokens += 28)
        check(trial, (struct problem){TARE_TYPE_F16, PRIVATE_STATE, NO_SPANS, tokens, 1, 2, 16, 600,
                                      .scale = 20});
}

CASE(attention, random_problems) {
    for (int i = 0; i < 120; i++) {
        struct problem problem = {.type = cache_types[i % 3], .home = i / 3 % 4};
        problem.mask = trial_random(trial) % 4;
        problem.tokens = trial_random(trial) % 12;
        problem.key_heads = 1 + trial_random(trial) % 2;
        problem.group = 1 + trial_random(trial) % 4;
        problem.width =
            problem.type == TARE_TYPE_Q8_0 ? 32u + i % 2 * 64 : 1 + trial_random(trial) % 90;
        problem.slots = 1 + trial_random(trial) % (i % 5 ? 40 : 300);
        problem.bias_heads = i % 7 > 1 ? 0 : i % 7 ? 1 : problem.key_heads * problem.group;
        check(trial, problem);
    }
}

CASE(attention, no_slots_give_zeros) {
    trial_begin(trial, "a symbolic number of slots");
    struct sample queries = trial_input(trial, DIMS(3, 2, 5));
    struct sample keys = trial_input(trial, DIMS(trial_symbol(trial, 0, 9), 1, 5));
    tare_tensor y =
        tare_graph_attention(trial->graph, queries.tensor, keys.tensor, keys.tensor, NULL);
    trial_compare(trial, trial_output(trial, y), (double[3 * 2 * 5]){0}, 0, 0);
}
