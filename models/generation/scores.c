/* Values are padded to whole blocks with -FLT_MAX, which no cutoff lets through. */
#include "models/generation/scores.h"

#include "support/numbers.h"

#include <float.h>
#include <string.h>

/* A block is summed in F32, with independent chains to hide latency, and blocks in F64. */
enum { LANES = 4, CHAINS = 4, BLOCK_VECTORS = 32, BLOCK_VALUES = LANES * BLOCK_VECTORS };

typedef float floats __attribute__((vector_size(16), may_alias));
typedef int32_t masks __attribute__((vector_size(16)));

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

static floats keep(masks mask, floats x) {
    return (floats)(mask & (masks)x);
}

static floats larger(floats a, floats b) {
    masks mask = a > b;
    return (floats)((mask & (masks)a) | (~mask & (masks)b));
}

uint64_t scores_bytes(uint32_t count) {
    return round_up(count, BLOCK_VALUES) * sizeof(float);
}

void scores_load(const struct scores *scores, const float *logits) {
    memcpy(scores->values, logits, scores->count * sizeof *logits);
    for (uint32_t i = scores->count; i % BLOCK_VALUES; i++)
        scores->values[i] = -FLT_MAX;
}

bool scores_largest(const struct scores *scores, float *largest) {
    const floats *x = block_at(scores, 0);
    const floats *end = block_at(scores, block_count(scores));
    floats best[CHAINS] = {x[0], x[0], x[0], x[0]};
    masks bad = {0};
    for (; x < end; x += CHAINS)
        for (int chain = 0; chain < CHAINS; chain++) {
            best[chain] = larger(best[chain], x[chain]);
            bad |= x[chain] * 0 != 0;
        }
    *largest = best[0][0];
    for (int i = 0; i < CHAINS * LANES; i++)
        if (best[i / LANES][i % LANES] > *largest)
            *largest = best[i / LANES][i % LANES];
    return !(bad[0] | bad[1] | bad[2] | bad[3]);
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
    while (!count_at_least(block_at(scores, block), largest))
        block++;
    uint32_t index = block * BLOCK_VALUES;
    while (scores->values[index] < largest)
        index++;
    return index;
}

/* Floats in their order, as consecutive integers. */
static int64_t rank_of(float value) {
    uint32_t bits = (union float_bits){.real = value}.bits;
    return bits & SIGN_BIT ? -(int64_t)(bits ^ SIGN_BIT) : bits;
}

static float value_of(int64_t rank) {
    return (union float_bits){.bits = rank < 0 ? (uint32_t)-rank | SIGN_BIT : (uint32_t)rank}.real;
}

/* Bisects over the floats. A pass ends as soon as it has counted too many, and the search as soon
 * as a bound falls in the gap below the k-th value, so it costs a few passes and no memory. */
float scores_cutoff(const struct scores *scores, float largest, uint32_t k) {
    int64_t low = rank_of(-FLT_MAX) + 1; /* at least k values reach it */
    int64_t high = rank_of(largest) + 1; /* fewer do */
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        uint32_t count = 0;
        for (uint32_t block = 0; block < block_count(scores) && count <= k; block++)
            count += count_at_least(block_at(scores, block), value_of(middle));
        *(count >= k ? &low : &high) = middle;
        if (count == k)
            break;
    }
    return value_of(low - 1);
}

/* The compiler vectorises this loop, and on x86-64 the loader picks the widest copy that the CPU
 * can run. ThreadSanitizer is not ready that early. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
exponentiate_block(float *x, float largest, float scale, float cutoff) {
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
    double total = 0;
    for (uint32_t block = 0; block < block_count(scores); block++) {
        floats *x = block_at(scores, block);
        if (cutoff > -FLT_MAX && !count_at_least(x, cutoff)) {
            memset(x, 0, BLOCK_VECTORS * sizeof *x);
            continue;
        }
        exponentiate_block((float *)x, largest, scale, cutoff);
        total += sum_above(x, 0);
    }
    return total;
}

double scores_sum(const struct scores *scores, float floor) {
    double total = 0;
    for (uint32_t block = 0; block < block_count(scores); block++)
        total += sum_above(block_at(scores, block), floor);
    return total;
}

/* Rounding may leave the target just past the end of a block or of the row. It then stands for the
 * last weight before it. */
uint32_t scores_locate(const struct scores *scores, float floor, double target) {
    uint32_t found = 0;
    double passed = 0;
    double before_found = 0;
    for (uint32_t block = 0; block < block_count(scores) && passed <= target; block++) {
        float sum = sum_above(block_at(scores, block), floor);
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
