/* What tests of every part share. Each helper ends the test if it fails. */
#ifndef TARE_TESTS_COMMON_H
#define TARE_TESTS_COMMON_H

#include <criterion/criterion.h>
#include <stdbool.h>
#include <string.h>
#include <tare/tare.h>

/* A struct that begins with its size, as a pointer. */
#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
/* A rank and a shape, as two arguments. */
#define SHAPE(...) sizeof((tare_dim[]){__VA_ARGS__}) / sizeof(tare_dim), ((tare_dim[]){__VA_ARGS__})

/* For the calls that these two check. */
extern _Thread_local tare_error error;
#define OK(call) check_status(call, TARE_OK, "", #call)
#define REFUSED(call, status, words) check_status(call, status, words, #call)
void check_status(tare_status got, tare_status wanted, const char *words, const char *call);

/* An allocator that counts, can refuse, and hands out memory that is not zero. */
extern const tare_allocator watched_allocator;
extern struct watched {
    _Atomic uint64_t calls;
    _Atomic uint64_t live_bytes;
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t refusals;
    uint64_t refuse_call; /* counted from 1 */
    bool refuse_all;
} watched;

/* Prints a line for tests/faults/count. end_test does so for the watched allocator. */
void report_faults(const char *kind, uint64_t count);

/* Zeroed, and kept until end_test. */
void *test_memory(size_t bytes);
char *test_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A folder that end_test removes. */
const char *test_folder(void);
/* Writes a file below the test's folder, with the folders on the way. Returns its whole path. */
const char *test_file(const char *name, const void *data, size_t bytes);
/* Each suite's `fini`. It also checks that the watched allocator has all its memory back. */
void end_test(void);

/* Infinite if either has a NaN. */
double largest_difference(const float *a, const float *b, size_t count);
void random_seed(uint64_t seed);
/* From 0 to below `limit`. */
uint32_t random_below(uint32_t limit);

#endif
