#include "plugins/cpu/isa.h"

#include "support/error.h"

#include <string.h>

#if defined(__x86_64__)
static const char *const names[ISA_COUNT] = {"portable", "avx2", "avx512"};
static const char all_names[] = "portable, avx2 or avx512";
#elif defined(__aarch64__)
static const char *const names[ISA_COUNT] = {"portable", "neon"};
static const char all_names[] = "portable or neon";
#else
static const char *const names[ISA_COUNT] = {"portable"};
static const char all_names[] = "portable";
#endif

const char *isa_name(enum isa isa) {
    return names[isa];
}

tare_status isa_choose(const tare_host *host, enum isa *isa, tare_error *error) {
    enum isa best = isa_detect();
    const char *wanted = host->environment(host->context, "TARE_CPU_ISA");
    *isa = best;
    if (!wanted || !*wanted)
        return TARE_OK;
    for (enum isa known = 0; known < ISA_COUNT; known++) {
        if (strcmp(wanted, names[known]) != 0)
            continue;
        if (known > best)
            return fail(error, TARE_ERROR_UNSUPPORTED,
                        "TARE_CPU_ISA is %s, but the best that this machine runs is %s", wanted,
                        names[best]);
        *isa = known;
        return TARE_OK;
    }
    return fail(error, TARE_ERROR_ARGUMENT, "TARE_CPU_ISA is \"%.64s\"; it must be %s", wanted,
                all_names);
}
