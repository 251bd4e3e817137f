/* Single products of every type, shape and layout, against the reference. */
#include "conformance/cases/products.h"

#include "conformance/case.h"
#include "conformance/reference.h"

#include <math.h>
#include <string.h>

struct product {
    struct sample x;
    struct matrix matrix;
    int64_t tokens;
};

/* The least depth from `depth` on that the type can have. */
static int64_t depth_for(tare_type type, int64_t depth) {
    return round_up(depth, tare_type_describe(type)->block_values);
}

static struct product begin_product(struct trial *trial, tare_type type, int tokens, int rows,
                                    int least_depth) {
    int64_t depth = depth_for(type, least_depth);
    trial_begin(trial, "%d tokens by %s [%d, %d]", tokens, tare_type_describe(type)->name, rows,
                (int)depth);
    return (struct product){
        trial_input(trial, DIMS(trial_symbol(trial, tokens, tokens + 3), depth)),
        {type, random_weights(trial, type, rows * depth), 0, depth, rows, depth},
        tokens};
}

static tare_tensor add_product(struct trial *trial, const struct product *product) {
    const struct matrix *matrix = &product->matrix;
    tare_tensor weight =
        trial_weight(trial, matrix->type, DIMS(matrix->rows, matrix->depth), matrix->data);
    return trial_output(trial, tare_graph_matmul(trial->graph, product->x.tensor, weight));
}

static void end_product(struct trial *trial, const struct product *product, bool is_exact) {
    check_product(trial, trial_result(trial, add_product(trial, product)).values, product->x.values,
                  product->tokens, product->matrix, is_exact);
}

/* Inputs that 8 bits hold exactly leave only F32's rounding, so one wrong weight shows. */
static void check_exactly(struct trial *trial, tare_type type, int tokens, int rows, int depth) {
    struct product product = begin_product(trial, type, tokens, rows, depth);
    round_to_bytes(trial, type, product.x.values, product.x.count);
    end_product(trial, &product, true);
}

CASE(product, of_every_type_and_tail) {
    static const int shapes[][3] = {{0, 5, 32},  {1, 1, 1},     {1, 77, 520}, {1, 16, 288},
                                    {2, 33, 31}, {3, 18, 257},  {5, 65, 96},  {12, 7, 270},
                                    {13, 9, 5},  {17, 40, 300}, {31, 3, 64},  {270, 3, 40}};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++)
        for (size_t s = 0; s < COUNT_OF(shapes); s++)
            check_exactly(trial, weight_types[t], shapes[s][0], shapes[s][1], shapes[s][2]);
}

CASE(product, split_among_workers) {
    check_exactly(trial, TARE_TYPE_Q8_0, 1, 5027, 32);
    check_exactly(trial, TARE_TYPE_Q4_0, 530, 70, 32);
    check_exactly(trial, TARE_TYPE_F32, 61, 130, 24);
    check_exactly(trial, TARE_TYPE_F16, 1, 3, 40000);
}

CASE(product, rounds_inputs_to_8_bits) {
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        struct product product = begin_product(trial, weight_types[t], 3, 20, 288);
        for (int64_t i = 0; i < product.x.count; i++)
            product.x.values[i] *= i % 97 == 0 ? 30 : 1;
        end_product(trial, &product, false);
    }
}

/* With one weight a row, each result shows how one input was rounded. */
CASE(product, rounds_inputs_to_the_nearest_step) {
    enum { BLOCK_BYTES = 34, F16_ONE_HIGH_BYTE = 0x3C };
    struct product product = begin_product(trial, TARE_TYPE_Q8_0, 9, 32, 32);
    uint8_t data[32][BLOCK_BYTES] = {0};
    for (int row = 0; row < 32; row++) {
        data[row][1] = F16_ONE_HIGH_BYTE;
        data[row][2 + row] = 1;
    }
    product.matrix.data = data[0];
    end_product(trial, &product, false);
}

void check_extreme_blocks(struct trial *trial, bool is_exact) {
    static const uint8_t fills[] = {0x00, 0xFF, 0x80, 0x7F};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        const tare_type_info *info = tare_type_describe(weight_types[t]);
        for (int tokens = 1; info->block_values > 1 && tokens <= 7; tokens += 6) {
            struct product product = begin_product(trial, info->type, tokens, 16, 512);
            uint8_t *data = trial_allocate(trial, 16, bytes_for(info->type, 512)), *block = data;
            for (int at = 0; at < 16 * 512; at += info->block_values, block += info->block_bytes) {
                memset(block, fills[at / 512 % 4], info->block_bytes);
                if (info->type == TARE_TYPE_Q6_K)
                    memset(block + 192, fills[at / 512 / 4], 16);
                randomize_scales(trial, info->type, block);
            }
            product.matrix.data = data;
            for (int64_t i = 0; i < product.x.count; i++)
                product.x.values[i] = i / 256 % 3 ? 127 : -127;
            end_product(trial, &product, is_exact);
        }
    }
}

/* Long runs of equal terms all round the same way, which a plain sum in F32 may do. */
CASE(product, of_extreme_blocks_does_not_saturate) {
    check_extreme_blocks(trial, false);
}

CASE(product, of_huge_tiny_and_zero_inputs) {
    static const float factors[] = {0x1p20f, 0x1p100f, 0x1p-90f, 0};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        struct product product = begin_product(trial, weight_types[t], COUNT_OF(factors), 5, 64);
        round_to_bytes(trial, weight_types[t], product.x.values, product.x.count);
        for (int64_t i = 0; i < product.x.count; i++)
            product.x.values[i] *= factors[i / product.matrix.depth];
        end_product(trial, &product, true);
    }
}

CASE(product, spoils_only_the_tokens_that_are_not_finite) {
    enum { ROWS = 19 };
    static const float values[] = {NAN, 0x1p-140f, INFINITY, 1, -INFINITY};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        struct product product = begin_product(trial, weight_types[t], COUNT_OF(values), ROWS, 300);
        int64_t depth = product.matrix.depth;
        for (int64_t i = 0; i < depth; i++)
            product.x.values[depth + i] *= values[1];
        for (size_t token = 0; token < COUNT_OF(values); token++)
            product.x.values[token * depth + trial_random(trial) % 300] = values[token];
        struct sample y = trial_result(trial, add_product(trial, &product));
        for (int64_t i = 0; i < y.count; i++) {
            float cause = values[i / ROWS], got = y.values[i];
            trial_check(trial, isnan(cause) ? isnan(got) : !isfinite(cause) == !isfinite(got),
                        "an input of %g gave %g", cause, got);
        }
    }
}

static void check_batch(struct trial *trial, tare_type type, int tokens, bool shares_weight) {
    enum { OUTER = 2, INNER = 3, ROWS = 21 };
    int64_t depth = depth_for(type, 19);
    trial_begin(trial, "batches of %d tokens by %s", tokens, tare_type_describe(type)->name);
    struct sample x =
        trial_input(trial, DIMS(OUTER, INNER, trial_symbol(trial, tokens, tokens + 1), depth));
    round_to_bytes(trial, type, x.values, x.count);
    const uint8_t *data = random_weights(trial, type, OUTER * INNER * ROWS * depth);
    tare_tensor weight = shares_weight
                             ? trial_weight(trial, type, DIMS(ROWS, depth), data)
                             : trial_weight(trial, type, DIMS(OUTER, INNER, ROWS, depth), data);
    struct sample y =
        trial_result(trial, trial_output(trial, tare_graph_matmul(trial->graph, x.tensor, weight)));
    for (int64_t i = 0; i < OUTER * INNER; i++) {
        struct matrix matrix = {type,  data, shares_weight ? 0 : i * ROWS * depth,
                                depth, ROWS, depth};
        check_product(trial, y.values + i * tokens * ROWS, x.values + i * tokens * depth, tokens,
                      matrix, true);
    }
}

CASE(product, in_batches) {
    static const int token_counts[] = {0, 1, 14, 60, 259};
    for (size_t i = 0; i < COUNT_OF(token_counts); i++) {
        check_batch(trial, TARE_TYPE_F32, token_counts[i], false);
        check_batch(trial, TARE_TYPE_Q5_0, token_counts[i], false);
        check_batch(trial, TARE_TYPE_BF16, token_counts[i], true);
    }
}

/* Scores as attention would form them: both operands are inputs, seen head by head. */
CASE(product, of_views_with_symbolic_rows) {
    enum { HEADS = 3, WIDE = 23, FIRST = 2, DEPTH = 18, KEYS = 37 };
    for (int tokens = 1; tokens <= 15; tokens += 14) {
        trial_begin(trial, "%d tokens", tokens);
        tare_graph *graph = trial->graph;
        struct sample q = trial_input(trial, DIMS(trial_symbol(trial, tokens, 20), HEADS, DEPTH));
        struct sample k = trial_input(trial, DIMS(trial_symbol(trial, KEYS, 50), HEADS, WIDE));
        const uint32_t axes[] = {1, 0, 2};
        tare_tensor queries = tare_graph_permute(graph, q.tensor, axes);
        tare_tensor keys =
            tare_graph_permute(graph, tare_graph_slice(graph, k.tensor, -1, FIRST, DEPTH), axes);
        struct sample y =
            trial_result(trial, trial_output(trial, tare_graph_matmul(graph, queries, keys)));
        for (int64_t i = 0; i < HEADS * tokens; i++) {
            int64_t head = i / tokens, token = i % tokens;
            struct matrix matrix = {
                TARE_TYPE_F32, (const uint8_t *)k.values, head * WIDE + FIRST, HEADS * WIDE, KEYS,
                DEPTH};
            check_product(trial, y.values + i * KEYS, q.values + (token * HEADS + head) * DEPTH, 1,
                          matrix, true);
        }
    }
}

CASE(product, of_symbolic_depth) {
    static const int shapes[][3] = {{2, 9, 0}, {20, 9, 0}, {20, 0, 9}, {2, 9, 261}, {20, 9, 261}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        int tokens = shapes[s][0], rows = shapes[s][1], depth = shapes[s][2];
        trial_begin(trial, "%d tokens by [%d, %d]", tokens, rows, depth);
        tare_dim k = trial_symbol(trial, depth, 600);
        struct sample x = trial_input(trial, DIMS(tokens, k));
        struct sample w = trial_input(trial, DIMS(trial_symbol(trial, rows, 10), k));
        tare_tensor y = trial_output(trial, tare_graph_matmul(trial->graph, x.tensor, w.tensor));
        struct matrix matrix = {TARE_TYPE_F32, (const uint8_t *)w.values, 0, depth, rows, depth};
        check_product(trial, trial_result(trial, y).values, x.values, tokens, matrix, true);
    }
}
