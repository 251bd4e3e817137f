#include "models/formats/meter.h"

#include "support/numbers.h"

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    struct meter *meter = context;
    void *memory = meter->inner->allocate(meter->inner->context, bytes, alignment);
    if (memory) {
        meter->held_bytes += bytes;
        meter->peak_bytes = max_u64(meter->peak_bytes, meter->held_bytes);
    }
    return memory;
}

static void release(void *context, void *memory, uint64_t bytes) {
    struct meter *meter = context;
    meter->held_bytes -= bytes;
    meter->inner->release(meter->inner->context, memory, bytes);
}

void meter_start(struct meter *meter, const tare_allocator *inner, uint64_t held_bytes) {
    *meter = (struct meter){{meter, allocate, release}, inner, held_bytes, held_bytes};
}
