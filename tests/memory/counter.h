/* The line that counter.c adds to a program's standard error when it exits. */
#ifndef TARE_TESTS_MEMORY_COUNTER_H
#define TARE_TESTS_MEMORY_COUNTER_H

#define COUNTER_MARK "counted: "
#define COUNTER_FORMAT COUNTER_MARK "%lu calls before opening, %lu while running, in %lu steps\n"

#endif
