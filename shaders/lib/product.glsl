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
// `pairs_each` is a power of two.
bool open_product(uint tokens_each, uint pairs_each) {
    if (is_idle())
        return false;
    product = Product(p.x, p.weight, p.result, size_of(p.tokens), size_of(p.rows),
                      size_of(p.depth), 0, 0, 0);
    product.pair_count = has_option(PRODUCT_GATES) ? product.rows : divide_up(product.rows, 2);
    uvec4 sizes = uvec4(1, 1, product.pair_count + pairs_each - 1 >> findLSB(pairs_each),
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

// The epilogue's operands are read in two steps, each well before it is needed: what a pair has for
// every token, and then what it has for one.
struct Pair {
    bool exists, turns;
    uvec2 rows, others; // indices in a row of the result, and of `other`
    vec2 biases;
};

struct Extras {
    vec2 others;
    uint slot;
};

// Pairs and tokens count from the workgroup's first.
Pair open_pair(uint number) {
    number += product.first_pair;
    uvec2 rows = rows_of(min(number, product.pair_count - 1));
    Pair pair = Pair(number < product.pair_count, false, rows, rows, vec2(0));
    uint64_t second_bias = has_option(PRODUCT_GATES) ? p.extra : p.bias;
    if (p.bias != 0)
        pair.biases.x = load_float(p.bias, rows.x);
    if (second_bias != 0)
        pair.biases.y = load_float(second_bias, rows.y);
    if (has_option(PRODUCT_ROTATES)) {
        uint within = number % (p.head_width / 2);
        pair.turns = within < p.pairs;
        pair.others = uvec2(within, p.pairs + within);
    }
    return pair;
}

Extras load_extras(Pair pair, uint token) {
    token = min(product.first_token + token, product.tokens - 1);
    Extras extras = Extras(vec2(0), token);
    uint64_t other = p.other + token * p.other_stride;
    if (pair.turns || has_option(PRODUCT_ADDS))
        extras.others = vec2(load_float(other, pair.others.x), load_float(other, pair.others.y));
    if (has_option(PRODUCT_SCATTERS))
        extras.slot = Word(p.extra + 4 * token).value;
    return extras;
}

// A card sends each separate run of bytes to the host's memory as a packet of its own. Pairs that
// are stored whole make one run with those of neighbouring threads.
void store_pair(uint64_t row, uvec2 indices, vec2 values) {
    if (has_option(PRODUCT_STORES_F16)) {
        store_half(row + 2 * indices.x, values.x);
        if (indices.y != indices.x)
            store_half(row + 2 * indices.y, values.y);
    } else if (indices.y == indices.x + 1 && (uint(row) + 4 * indices.x) % 8 == 0) {
        Floats(row + 4 * indices.x).value = values;
    } else {
        store_float(row, indices.x, values.x);
        if (indices.y != indices.x)
            store_float(row, indices.y, values.y);
    }
}

void finish(Pair pair, uint token, Extras extras, vec2 sums) {
    if (!pair.exists || product.first_token + token >= product.tokens)
        return;
    sums += pair.biases;
    uint activation = options & 0xFF;
    if (activation != 0) {
        sums.x = activate(activation, sums.x);
        if (!has_option(PRODUCT_GATES))
            sums.y = activate(activation, sums.y);
    }
    if (has_option(PRODUCT_GATES))
        sums.x *= sums.y;
    else if (pair.turns)
        sums = turn(sums, extras.others.x, extras.others.y);
    else
        sums += extras.others;
    uint slot = has_option(PRODUCT_SCATTERS) ? clamp_index(extras.slot, p.slots - 1) : extras.slot;
    store_pair(product.result + slot * p.result_stride, pair.rows, sums);
}
