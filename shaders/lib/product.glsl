// What all products share: where a workgroup's operands are, and the epilogue.
//
// Sums are finished in pairs, because fused operators need two: the rows that rotate together, or
// the same row of a gate's two weights. Otherwise a pair is two neighbouring rows.
#include "functions.glsl"
#include "halves.glsl"
#include "rotation.glsl"

struct Product {
    uint64_t x, weight, result;
    uint tokens, rows, depth, pair_count;
    uint first_token, first_pair; // of this workgroup
};

Product product;

// False if the workgroup has nothing to do. Those that read the same weights are neighbours.
bool open_product(uint tokens_each, uint pairs_each) {
    if (is_idle())
        return false;
    product = Product(p.x, p.weight, p.result, size_of(p.tokens), size_of(p.rows),
                      size_of(p.depth), 0, 0, 0);
    product.pair_count = has_option(PRODUCT_GATES) ? product.rows : divide_up(product.rows, 2);
    uvec4 sizes = uvec4(1, 1, divide_up(product.pair_count, pairs_each),
                        divide_up(product.tokens, tokens_each));
    uvec4 index = uvec4(0, 0, workgroup(), 0);
    if (has_option(PRODUCT_BATCHES)) {
        sizes.xy = uvec2(size_of(uint(p.gain)), size_of(uint(p.gain >> 32)));
        if (!locate(workgroup(), sizes, index))
            return false;
        product.x += index.x * uint(p.shift) + index.y * uint(p.shift >> 32);
        product.weight += index.x * uint(p.other) + index.y * uint(p.other >> 32);
        product.result += index.x * uint(p.extra) + index.y * uint(p.extra >> 32);
    } else if (sizes.w != 1) {
        index.w = take(index.z, max(sizes.w, 1));
    }
    product.first_pair = index.z * pairs_each;
    product.first_token = index.w * tokens_each;
    return index.z < sizes.z && index.w < sizes.w;
}

uvec2 rows_of(uint pair) {
    if (has_option(PRODUCT_GATES))
        return uvec2(pair);
    if (!has_option(PRODUCT_ROTATES_HALVES))
        return min(2 * pair + uvec2(0, 1), product.rows - 1);
    uint within = take(pair, p.head_width / 2);
    return pair * p.head_width + rotary_elements(within, p.pairs, true);
}

// The weights of the workgroup's sum number `sum`. Past the end, the last ones serve again.
uint64_t weights_of(uint sum) {
    uvec2 rows = rows_of(min(product.first_pair + sum / 2, product.pair_count - 1));
    bool is_second = sum % 2 == 1;
    return (is_second && has_option(PRODUCT_GATES) ? p.other : product.weight) +
           (is_second ? rows.y : rows.x) * p.weight_stride;
}

// The input of the workgroup's token number `token`, likewise.
uint64_t input_of(uint token) {
    return product.x + min(product.first_token + token, product.tokens - 1) * p.x_stride;
}

vec2 load_pair(uint64_t row, uvec2 indices) {
    return vec2(load_float(row, indices.x), load_float(row, indices.y));
}

void store_result(uint64_t row, uint index, float value) {
    if (has_option(PRODUCT_STORES_F16))
        store_half(row + 2 * index, value);
    else
        store_float(row, index, value);
}

// `token` and `pair` count from the workgroup's first.
void finish(uint token, uint pair, vec2 sums) {
    token += product.first_token;
    pair += product.first_pair;
    if (token >= product.tokens || pair >= product.pair_count)
        return;
    uvec2 rows = rows_of(pair);
    bool gates = has_option(PRODUCT_GATES);
    uint64_t second_bias = gates ? p.extra : p.bias;
    if (p.bias != 0)
        sums.x += load_float(p.bias, rows.x);
    if (second_bias != 0)
        sums.y += load_float(second_bias, rows.y);
    uint activation = options & 0xFF;
    if (activation != 0) {
        sums.x = activate(activation, sums.x);
        if (!gates)
            sums.y = activate(activation, sums.y);
    }

    uint64_t other = p.other + token * p.other_stride;
    if (gates) {
        sums.x *= sums.y;
    } else if (has_option(PRODUCT_ADDS)) {
        sums += load_pair(other, rows);
    } else if (has_option(PRODUCT_ROTATES)) {
        uint within = pair % (p.head_width / 2);
        if (within < p.pairs)
            sums = turn(sums, load_float(other, within), load_float(other, p.pairs + within));
    }

    uint slot = has_option(PRODUCT_SCATTERS) ? load_index(p.extra + 4 * token, p.slots - 1) : token;
    uint64_t result = product.result + slot * p.result_stride;
    store_result(result, rows.x, sums.x);
    if (rows.y != rows.x)
        store_result(result, rows.y, sums.y);
}
