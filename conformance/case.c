#include "conformance/case.h"

#include <stdlib.h>

struct listed_case cases[MAX_CASES];
int case_count;

void case_register(const char *name, case_function function) {
    if (case_count == MAX_CASES)
        abort();
    cases[case_count++] = (struct listed_case){name, function};
}
