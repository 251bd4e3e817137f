/* Each conformance case as a test, on every instruction set. */
#include "tests/plugins/cpu/harness/case.h"

#include <criterion/parameterized.h>

ParameterizedTestParameters(conformance, each) {
    static int indices[MAX_CASES];
    for (int i = 0; i < case_count; i++)
        indices[i] = i;
    return cr_make_param_array(int, indices, case_count);
}

ParameterizedTest(const int *index, conformance, each) {
    cr_assert_eq(case_run_natively(cases[*index].function, "cpu"), 0, "%s", cases[*index].name);
}
