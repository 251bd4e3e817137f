/* Values are padded to whole blocks with -FLT_MAX, which no cutoff lets through. After them comes a
 * bound for each block, which lets most passes skip most blocks: its largest logit, and later the
 * sum of its weights. A block whose sum is 0 may still hold its logits. */
#include "models/generation/scores.h"

#include "support/numbers.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A block is summed in F32, with independent chains to hide latency, and blocks in F64. */
enum { LANES = 4, CHAINS = 4, BLOCK_VECTORS = 32, BLOCK_VALUES = LANES * BLOCK_VECTORS };

typedef float floats __attribute__((vector_size(16), may_alias));
typedef int32_t masks __attribute__((vector_size(16)));

/* The compiler vectorises such a function, and on x86-64 the loader picks the widest copy that the
 * CPU can run. ThreadSanitizer is not ready that early. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define WIDEST __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST
#endif

#define SIGN_BIT (UINT32_C(1) << 31)
union float_bits {
    float real;
    uint32_t bits;
};

static uint32_t block_count(const struct scores *scores) {
    return divide_up(scores->count, BLOCK_VALUES);
}

static floats *block_at(const struct scores *scores, uint32_t block) {
    return (floats *)scores->values + (size_t)block * BLOCK_VECTORS;
}

static float *bounds_of(const struct scores *scores) {
    return (float *)block_at(scores, block_count(scores));
}

static floats keep(masks mask, floats x) {
    return (floats)(mask & (masks)x);
}

uint64_t scores_bytes(uint32_t count) {
    uint64_t blocks = divide_up(count, BLOCK_VALUES);
    return blocks * sizeof(float[BLOCK_VALUES]) + round_up(blocks * sizeof(float), sizeof(floats));
}

void scores_load(const struct scores *scores, const float *logits) {
    memcpy(scores->values, logits, scores->count * sizeof *logits);
    for (uint32_t i = scores->count; i % BLOCK_VALUES; i++)
        scores->values[i] = -FLT_MAX;
}

/* Floats in their order, as consecutive integers. */
static int32_t rank_of(float value) {
    uint32_t bits = (union float_bits){.real = value}.bits;
    int32_t size = (int32_t)(bits & ~SIGN_BIT);
    return bits & SIGN_BIT ? -size : size;
}

static float value_of(int64_t rank) {
    return (union float_bits){.bits = rank < 0 ? (uint32_t)-rank | SIGN_BIT : (uint32_t)rank}.real;
}

/* NaN if a value is not finite. It compares ranks, since a compiler may not reorder comparisons of
 * floats. */
WIDEST static float largest_in_block(const float *x) {
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (int i = 0; i < BLOCK_VALUES; i++) {
        int32_t rank = rank_of(x[i]);
        low = rank < low ? rank : low;
        high = rank > high ? rank : high;
    }
    return low < rank_of(-FLT_MAX) || high > rank_of(FLT_MAX) ? NAN : value_of(high);
}

bool scores_largest(const struct scores *scores, float *largest) {
    float *bounds = bounds_of(scores), best = -FLT_MAX;
    for (uint32_t block = 0; block < block_count(scores); block++) {
        bounds[block] = largest_in_block((const float *)block_at(scores, block));
        if (isnan(bounds[block]))
            return false;
        best = bounds[block] > best ? bounds[block] : best;
    }
    *largest = best;
    return true;
}

static uint32_t count_at_least(const floats *x, float bound) {
    masks counts[CHAINS] = {{0}};
    for (int i = 0; i < BLOCK_VECTORS; i += CHAINS)
        for (int chain = 0; chain < CHAINS; chain++)
            counts[chain] -= x[i + chain] >= bound;
    masks sum = (counts[0] + counts[1]) + (counts[2] + counts[3]);
    return (uint32_t)(sum[0] + sum[1] + sum[2] + sum[3]);
}

uint32_t scores_find(const struct scores *scores, float largest) {
    uint32_t block = 0;
    while (bounds_of(scores)[block] < largest)
        block++;
    uint32_t index = block * BLOCK_VALUES;
    while (scores->values[index] < largest)
        index++;
    return index;
}

/* Bisects over the floats. A pass ends as soon as it has counted too many, and the search as soon
 * as a bound falls in the gap below the k-th value, so it costs a few passes and no memory. */
float scores_cutoff(const struct scores *scores, float largest, uint32_t k) {
    const float *bounds = bounds_of(scores);
    int64_t low = rank_of(-FLT_MAX) + 1; /* at least k values reach it */
    int64_t high = rank_of(largest) + 1; /* fewer do */
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        float value = value_of(middle);
        uint32_t count = 0;
        for (uint32_t block = 0; block < block_count(scores) && count <= k; block++)
            if (bounds[block] >= value)
                count += count_at_least(block_at(scores, block), value);
        *(count >= k ? &low : &high) = middle;
        if (count == k)
            break;
    }
    return value_of(low - 1);
}

WIDEST static void exponentiate_block(float *x, float largest, float scale, float cutoff) {
    const float shifter = 0x1.8p23F + 127; /* leaves n + 127 in the low bits of a sum */
    for (int i = 0; i < BLOCK_VALUES; i++) {
        /* e^power is 2^n e^r with |r| <= ln(2) / 2, where the series is good to 2e-7. */
        float power = (x[i] - largest) * scale;
        union float_bits scaled = {power * 1.44269504F + shifter};
        float n = scaled.real - shifter;
        float r = power - n * 0.693145752F - n * 1.42860682e-6F;
        float square = r * r;
        float tail = (r * (1 / 120.F) + 1 / 24.F) + square * (1 / 720.F);
        scaled.bits <<= 23;
        scaled.real *= (r + 1) + square * ((r * (1 / 6.F) + 0.5F) + square * tail);
        /* Below -87 the exponent has wrapped round. */
        scaled.bits &= -(uint32_t)((x[i] > cutoff) & (power > -87));
        x[i] = scaled.real;
    }
}

static float sum_above(const floats *x, float floor) {
    floats sums[CHAINS] = {{0}};
    for (int i = 0; i < BLOCK_VECTORS; i += CHAINS)
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] += keep(x[i + chain] > floor, x[i + chain]);
    floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

double scores_exponentiate(const struct scores *scores, float largest, float scale, float cutoff) {
    float *bounds = bounds_of(scores);
    double total = 0;
    for (uint32_t block = 0; block < block_count(scores); block++) {
        floats *x = block_at(scores, block);
        bool is_kept = bounds[block] > cutoff;
        if (is_kept)
            exponentiate_block((float *)x, largest, scale, cutoff);
        bounds[block] = is_kept ? sum_above(x, 0) : 0;
        total += bounds[block];
    }
    return total;
}

static float block_sum(const struct scores *scores, uint32_t block, float floor) {
    float whole = bounds_of(scores)[block];
    return whole <= floor ? 0 : floor == 0 ? whole : sum_above(block_at(scores, block), floor);
}

double scores_sum(const struct scores *scores, float floor) {
    double total = 0;
    for (uint32_t block = 0; block < block_count(scores); block++)
        total += block_sum(scores, block, floor);
    return total;
}

/* Rounding may leave the target just past the end of a block or of the row. It then stands for the
 * last weight before it. */
uint32_t scores_locate(const struct scores *scores, float floor, double target) {
    uint32_t found = 0;
    double passed = 0;
    double before_found = 0;
    for (uint32_t block = 0; block < block_count(scores) && passed <= target; block++) {
        float sum = block_sum(scores, block, floor);
        if (sum > 0) {
            found = block;
            before_found = passed;
        }
        passed += sum;
    }
    uint32_t first = found * BLOCK_VALUES;
    uint32_t index = first;
    passed = before_found;
    for (uint32_t i = first; i < first + BLOCK_VALUES && passed <= target; i++)
        if (scores->values[i] > floor) {
            index = i;
            passed += scores->values[i];
        }
    return index;
}
