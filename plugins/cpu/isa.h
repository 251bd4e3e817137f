/* Instruction sets: which one to use, and how baseline code names what was compiled for it.
 *
 * A source in a folder named kernels/ is compiled once for each set, with one of ISA_IS_PORTABLE,
 * ISA_IS_AVX2, ISA_IS_AVX512 and ISA_IS_NEON defined and the set itself as ISA_CURRENT. It exports
 * only through ISA_NAME:
 *
 *     ISA_DECLARE(const struct table, table);           in a header
 *     const struct table ISA_NAME(table) = {...};       in a kernel source
 *     ISA_SELECT(isa, table)->member                    in baseline code
 *
 * The same works for a function, given a typedef of its type. */
#ifndef TARE_CPU_ISA_H
#define TARE_CPU_ISA_H

#include <tare/plugin.h>

#define ISA_PASTE(name, suffix) name##suffix
#define ISA_JOIN(name, suffix) ISA_PASTE(name, suffix)
#define ISA_NAME(name) ISA_JOIN(name, ISA_SUFFIX)

/* Each set includes those before it. */
#if defined(__x86_64__)
enum isa { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_COUNT };
#define ISA_DECLARE(type, name) extern type name##_portable, name##_avx2, name##_avx512
#define ISA_SELECT(isa, name)                                                                      \
    ((isa) == ISA_AVX512 ? &name##_avx512 : (isa) == ISA_AVX2 ? &name##_avx2 : &name##_portable)
#elif defined(__aarch64__)
enum isa { ISA_PORTABLE, ISA_NEON, ISA_COUNT };
#define ISA_DECLARE(type, name) extern type name##_portable, name##_neon
#define ISA_SELECT(isa, name) ((isa) == ISA_NEON ? &name##_neon : &name##_portable)
#else
enum isa { ISA_PORTABLE, ISA_COUNT };
#define ISA_DECLARE(type, name) extern type name##_portable
#define ISA_SELECT(isa, name) ((void)(isa), &name##_portable)
#endif

/* As TARE_CPU_ISA spells it. */
const char *isa_name(enum isa isa);
/* The best set that both the processor and the operating system support. */
enum isa isa_detect(void);
/* The set that TARE_CPU_ISA names, or else the best. */
tare_status isa_choose(const tare_host *host, enum isa *isa, tare_error *error);

#endif
