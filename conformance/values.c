#include "conformance/values.h"

#include "conformance/halves.h"

#include <string.h>

enum { BLOCK_VALUES = 32, BLOCK_BYTES = 34 };

static void fill_q8_block(struct trial *trial, char *block, float *values, bool is_stale) {
    double scale = is_stale ? NAN : (4 + trial_random(trial) % 5) * 0x1p-10;
    uint32_t largest = trial_random(trial) % BLOCK_VALUES;
    memcpy(block, &(uint16_t){f16_bits(scale)}, 2);
    for (uint32_t i = 0; i < BLOCK_VALUES; i++) {
        int steps = (int)(trial_random(trial) % 255) - 127;
        steps = i != largest ? steps : steps < 0 ? -127 : 127;
        block[2 + i] = (char)steps;
        values[i] = (float)(steps * scale);
    }
}

void *trial_exact_values(struct trial *trial, tare_type type, float *values, int64_t count,
                         const bool *stale, int64_t run) {
    void *data = trial_allocate(trial, count, sizeof(float));
    for (int64_t i = 0; i < count; i += type == TARE_TYPE_Q8_0 ? BLOCK_VALUES : 1) {
        bool is_stale = stale && stale[i / run];
        float value = is_stale ? NAN : trial_uniform(trial);
        if (type == TARE_TYPE_Q8_0)
            fill_q8_block(trial, (char *)data + i / BLOCK_VALUES * BLOCK_BYTES, values + i,
                          is_stale);
        else if (type == TARE_TYPE_F16)
            values[i] = (float)f16_value(((uint16_t *)data)[i] = f16_bits(value));
        else if (type == TARE_TYPE_BF16)
            values[i] = (float)bf16_value(((uint16_t *)data)[i] = bf16_bits(value));
        else
            values[i] = ((float *)data)[i] = value;
    }
    return data;
}
