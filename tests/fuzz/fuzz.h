/* The frame of every fuzzer. NAME_fuzzer.c defines `fuzzer`, and NAME.dict may hold its words.
 * An input is a finding if it crashes, leaks, takes seconds, or gets a malformed error. */
#ifndef TARE_TESTS_FUZZ_H
#define TARE_TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <tare/models.h>

extern const struct fuzzer {
    /* Makes the starting inputs with the fuzz_seed functions, in the repository's root. */
    void (*seed)(void);
    /* Optional. What it takes from fuzz_allocator may stay for all inputs. */
    void (*set_up)(void);
    void (*run)(const uint8_t *data, size_t bytes);
    uint32_t max_input_bytes;
    uint32_t brief_runs; /* as many as take about four seconds */
} fuzzer;

/* Refuses to hold more than 64 MiB. An input must give back all that it takes. */
extern const tare_allocator fuzz_allocator;
/* Of that allocator, one thread and the CPU, with no cache and no environment. */
extern const tare_runtime_options fuzz_runtime_options;
extern tare_runtime *fuzz_runtime;

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_stop(#condition))
_Noreturn void fuzz_stop(const char *finding);

/* Whether a call that was given &fuzz_error succeeded. If not, it must have said why in one line.
 */
extern tare_error fuzz_error;
bool fuzz_ok(tare_status status);

/* The same folder each time, which is removed at exit. */
const char *fuzz_scratch_folder(void);

/* A whole file, to be given to free. */
uint8_t *fuzz_read(const char *path, size_t *bytes);
void fuzz_seed(const void *data, size_t bytes);
void fuzz_seed_file(const char *path);

/* Several files as one input: each is FUZZ_FILE_MARK, its name, a line feed and its contents. */
#define FUZZ_FILE_MARK "\n==> "
enum { FUZZ_MAX_FILES = 16 };
/* Both lists end with a null name. */
void fuzz_seed_files(const tare_memory_file *files);
void fuzz_seed_folder(const char *folder, const char *const *names);
/* A file for FUZZ_SEED, which frees it. `name` is its name in the input. */
tare_memory_file fuzz_file(const char *name, const char *path);
tare_memory_file fuzz_text(const char *name, const char *text);
#define FUZZ_SEED(...) fuzz_seed_and_free((tare_memory_file[]){__VA_ARGS__, {0}})
void fuzz_seed_and_free(const tare_memory_file *files);
/* Ended by a null name. Each name and each file has an allocation of its own, and may be changed.
 */
tare_memory_file *fuzz_split_files(const uint8_t *data, size_t bytes);
void fuzz_free_files(tare_memory_file *files);

#endif
