/* What the processor and the operating system support. */
#include "plugins/cpu/isa.h"

#include <stdbool.h>

#if defined(__x86_64__)
#include <cpuid.h>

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

enum isa isa_detect(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? ISA_NEON : ISA_PORTABLE;
}

#else
enum isa isa_detect(void) {
    return ISA_PORTABLE;
}
#endif
