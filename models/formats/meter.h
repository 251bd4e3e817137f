/* An allocator that counts what passes through it to another. One thread at a time. */
#ifndef TARE_MODELS_FORMATS_METER_H
#define TARE_MODELS_FORMATS_METER_H

#include <tare/base.h>

struct meter {
    tare_allocator allocator;
    const tare_allocator *inner;
    uint64_t held_bytes;
    uint64_t peak_bytes;
};

/* The meter may not move afterwards. `held_bytes` is what its owner holds already. */
void meter_start(struct meter *meter, const tare_allocator *inner, uint64_t held_bytes);

#endif
