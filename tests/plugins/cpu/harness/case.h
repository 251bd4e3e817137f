/* CASE(suite, name) { ... } defines a test whose body has `struct trial *trial`. It is a Criterion
 * test on every instruction set of this machine, unless it is built for emulation/main.c. */
#ifndef TARE_TESTS_CASE_H
#define TARE_TESTS_CASE_H

#include "tests/plugins/cpu/harness/trial.h"

#ifdef CASES_STANDALONE
void case_register(const char *name, case_function function);

#define CASE_ENTRY(suite, name, function)                                                          \
    __attribute__((constructor)) static void register_##function(void) {                           \
        case_register(#suite "/" #name, function);                                                 \
    }
#else
#include <criterion/criterion.h>

/* The device that gets every node it supports. */
#ifndef CASES_DEVICE
#define CASES_DEVICE "cpu"
#endif

#define CASE_ENTRY(suite, name, function)                                                          \
    Test(suite, name) {                                                                            \
        cr_assert_eq(case_run_natively(function, CASES_DEVICE), 0);                                \
    }
#endif

#define CASE(suite, name)                                                                          \
    static void case_##suite##_##name(struct trial *trial);                                        \
    CASE_ENTRY(suite, name, case_##suite##_##name)                                                 \
    static void case_##suite##_##name(struct trial *trial)

#endif
