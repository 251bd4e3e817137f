/* For the tests of file readers: files written in a scratch folder, and a runtime whose allocator
 * can be made to refuse. Each test has a process, and so this state, to itself. */
#ifndef TARE_TESTS_MODELS_FORMATS_FILES_H
#define TARE_TESTS_MODELS_FORMATS_FILES_H

#include "support/numbers.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/models.h>
#include <unistd.h>

static struct {
    tare_runtime *runtime;
    tare_error error;
    char folder[sizeof TARE_BUILD_DIR + 32];
    char warning[256];
    _Atomic uint64_t held_bytes;
    _Atomic uint64_t allocations;
    uint64_t max_held_bytes;     /* or 0 */
    uint64_t refused_allocation; /* counted from 1 */
} test;

/* An assertion that costs nothing when it holds, for loops. */
#define CHECK(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition))                                                                          \
            end_in_failure(__FILE__, __LINE__, #condition ": " __VA_ARGS__);                       \
    } while (0)
#define SUCCEEDS(call) CHECK((call) == TARE_OK, "%s", test.error.message)
/* `words` must be in the message. */
#define FAILS(call, wanted, words)                                                                 \
    CHECK(is_failure(call, wanted, words), "wanted '%s', not %d '%s'", words, test.error.status,   \
          test.error.message)

__attribute__((format(printf, 3, 4))) static inline _Noreturn void
end_in_failure(const char *file, int line, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    cr_assert_fail("%s:%d: %s", file, line, message);
    abort();
}

static inline bool is_failure(tare_status status, tare_status wanted, const char *words) {
    return status == wanted && test.error.status == wanted && strstr(test.error.message, words);
}

static inline void *allocate_or_refuse(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    if (++test.allocations == test.refused_allocation ||
        (test.max_held_bytes && test.held_bytes + bytes > test.max_held_bytes))
        return NULL;
    test.held_bytes += bytes;
    return aligned_alloc(alignment, round_up(bytes, alignment));
}

static inline void release_counted(void *context, void *memory, uint64_t bytes) {
    (void)context;
    test.held_bytes -= bytes;
    free(memory);
}

static inline void keep_warning(void *context, tare_log_level level, const char *message) {
    if (level == TARE_LOG_WARNING)
        snprintf(context, sizeof test.warning, "%s", message);
}

/* A suite's `init`. The test then works in its scratch folder. */
static inline void begin_files(void) {
    static const tare_allocator allocator = {NULL, allocate_or_refuse, release_counted};
    tare_runtime_options options = {.struct_size = sizeof options,
                                    .flags = TARE_RUNTIME_IGNORE_ENVIRONMENT,
                                    .allocator = &allocator,
                                    .log = keep_warning,
                                    .log_context = test.warning};
    SUCCEEDS(tare_runtime_create(&options, &test.runtime, &test.error));
    strcpy(test.folder, TARE_BUILD_DIR "/scratch \xC3\xA9-XXXXXX");
    CHECK(mkdtemp(test.folder) && chdir(test.folder) == 0);
}

static inline int remove_entry(const char *path, const struct stat *facts, int kind,
                               struct FTW *place) {
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

/* A suite's `fini`. Criterion overlooks an assertion that fails here, but not an abort. */
static inline void end_files(void) {
    nftw(test.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    tare_runtime_release(test.runtime);
    if (test.held_bytes != 0)
        abort();
}

static inline void write_bytes(const char *path, const void *data, size_t bytes) {
    unlink(path);
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0, "%s", path);
}

static inline void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

/* With a zero byte after them. The caller frees them. */
static inline char *read_bytes(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0, "%s", path);
    *bytes = (size_t)ftell(file);
    rewind(file);
    char *data = calloc(*bytes + 1, 1);
    CHECK(data && fread(data, 1, *bytes, file) == *bytes && fclose(file) == 0, "%s", path);
    return data;
}

/* Refuses the first allocation of `attempt`, then the second, and so on until it needs no more. */
static inline void refuse_each_allocation(tare_status (*attempt)(const char *), const char *path) {
    uint64_t held_bytes = test.held_bytes;
    for (uint64_t refused = 1;; refused++) {
        test.allocations = 0;
        test.refused_allocation = refused;
        tare_status status = attempt(path);
        test.refused_allocation = 0;
        CHECK(test.held_bytes == held_bytes, "%s leaks", path);
        if (test.allocations < refused) {
            CHECK(status == TARE_OK && refused > 1, "%s", test.error.message);
            fprintf(stderr, "Faults injected: allocator: %zu\n", (size_t)refused - 1);
            return;
        }
        FAILS(status, TARE_ERROR_MEMORY, "out of memory");
    }
}

/* Changes each `stride`th byte of a file in turn. `attempt` may then fail, but only cleanly. */
static inline void damage_each_byte(const char *file_path, size_t stride,
                                    tare_status (*attempt)(const char *), const char *path) {
    size_t bytes;
    char *data = read_bytes(file_path, &bytes);
    FILE *file = fopen(file_path, "r+b");
    uint64_t held_bytes = test.held_bytes;
    size_t refusals = 0;
    for (size_t i = 0; i < bytes; i += stride) {
        char damaged = (char)(data[i] ^ (i % 3 ? 1 << i % 8 : 0xFF));
        CHECK(pwrite(fileno(file), &damaged, 1, (off_t)i) == 1);
        tare_status status = attempt(path);
        refusals += status != TARE_OK;
        CHECK(status != TARE_ERROR_MEMORY && test.held_bytes == held_bytes, "at byte %zu", i);
        CHECK(pwrite(fileno(file), data + i, 1, (off_t)i) == 1);
    }
    CHECK(refusals > 0);
    fclose(file);
    free(data);
}

#endif
