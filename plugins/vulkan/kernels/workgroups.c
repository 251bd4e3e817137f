#include "plugins/vulkan/kernels/kernels.h"

#include "support/numbers.h"

uint32_t kernels_count_workgroups(const struct kernel_dispatch *dispatch, const int64_t *sizes) {
    uint32_t count = 1;
    for (size_t i = 0; i < COUNT_OF(dispatch->factors); i++) {
        const struct kernel_factor *factor = &dispatch->factors[i];
        int64_t size = factor->most;
        if (sizes && factor->symbol != TARE_FIXED)
            size = min_i64(max_i64(sizes[factor->symbol] - factor->first, 0), size);
        count *= (uint32_t)divide_up((uint64_t)size, factor->divisor);
    }
    return count;
}
