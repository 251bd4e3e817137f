/* CASE(suite, name) { ... } defines a case whose body has `struct trial *trial`, and lists it. */
#ifndef TARE_CONFORMANCE_CASE_H
#define TARE_CONFORMANCE_CASE_H

#include "conformance/trial.h"

enum { MAX_CASES = 256 };

extern struct listed_case {
    const char *name; /* "suite/name" */
    case_function function;
} cases[MAX_CASES];
extern int case_count;

void case_register(const char *name, case_function function);

/* A test framework may define it first, to list cases in its own way. */
#ifndef CASE_ENTRY
#define CASE_ENTRY(suite, name, function)                                                          \
    __attribute__((constructor)) static void register_##function(void) {                           \
        case_register(#suite "/" #name, function);                                                 \
    }
#endif

#define CASE(suite, name)                                                                          \
    static void case_##suite##_##name(struct trial *trial);                                        \
    CASE_ENTRY(suite, name, case_##suite##_##name)                                                 \
    static void case_##suite##_##name(struct trial *trial)

#endif
