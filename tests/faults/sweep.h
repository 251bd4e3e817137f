/* Fails each call of each step of a life in turn, and tries the step again on the same objects.
 *
 * A step that fails must name the cause, and hold no more than it did before. Whenever a step
 * succeeds, the life is led to its end: every result must be that of a life without faults, and
 * releasing must leave no memory, mapping, descriptor, thread, library or unfinished file.
 * LeakSanitizer sees to what was taken from malloc.
 *
 * With TARE_LONG_TESTS set, each sweep is repeated with faults that last until the step ends. */
#ifndef TARE_TESTS_FAULTS_SWEEP_H
#define TARE_TESTS_FAULTS_SWEEP_H

#include "tests/faults/injector.h"
#include "tests/faults/steps.h"

#define ONLY(kind) (1U << (kind))
#define READING                                                                                    \
    (ONLY(INJECT_OPEN) | ONLY(INJECT_INSPECT) | ONLY(INJECT_READ) | ONLY(INJECT_CUT) |             \
     ONLY(INJECT_SHORT) | ONLY(INJECT_INTERRUPT))

/* `life->steps` from the `first` on. Each of the `kinds` must occur in one of them. */
void sweep(const struct life *life, uint32_t first, uint32_t kinds);

#endif
