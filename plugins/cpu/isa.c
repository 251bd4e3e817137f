#include "plugins/cpu/isa.h"

#include "support/error.h"

#include <stdbool.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

static const char *const names[ISA_COUNT] = {"portable", "avx2", "avx512"};
static const char all_names[] = "portable, avx2 or avx512";

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* The registers that the operating system keeps across a switch of threads. */
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

enum isa isa_detect(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE0 };
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return ISA_PORTABLE;
    unsigned saved = saved_registers();
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !has_all(b, bit_AVX2))
        return ISA_PORTABLE;
    if (!has_all(saved, SAVES_ZMM) || !has_all(c, bit_AVX512VNNI) ||
        !has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return ISA_AVX2;
    return ISA_AVX512;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

static const char *const names[ISA_COUNT] = {"portable", "neon"};
static const char all_names[] = "portable or neon";

enum isa isa_detect(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? ISA_NEON : ISA_PORTABLE;
}

#else
static const char *const names[ISA_COUNT] = {"portable"};
static const char all_names[] = "portable";

enum isa isa_detect(void) {
    return ISA_PORTABLE;
}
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
