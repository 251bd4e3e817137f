/* CASE as a Criterion test on every instruction set of this machine. With CASES_STANDALONE it is
 * listed as conformance cases are, for a plain program. */
#ifndef TARE_TESTS_CASE_H
#define TARE_TESTS_CASE_H

#ifndef CASES_STANDALONE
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

#include "conformance/case.h"
#include "tests/plugins/cpu/harness/watch.h"

#endif
