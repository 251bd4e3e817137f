#include "tests/common.h"

#include "support/numbers.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

_Thread_local tare_error error;
struct watched watched;

void check_status(tare_status got, tare_status wanted, const char *words, const char *call) {
    /* Criterion's own assertions allocate even when they hold, and are slow in loops. */
    if (got != wanted)
        cr_assert_fail("%s gave %d, not %d: %s", call, got, wanted, got ? error.message : "");
    if (got && (error.status != got || !strstr(error.message, words)))
        cr_assert_fail("%s said '%s' (%d), without '%s'", call, error.message, error.status, words);
}

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    void *memory;
    if (++watched.calls == watched.refuse_call || watched.refuse_all) {
        watched.refusals++;
        return NULL;
    }
    if (posix_memalign(&memory, max_u64(alignment, sizeof memory), bytes))
        return NULL;
    uint64_t live_bytes = atomic_fetch_add(&watched.live_bytes, bytes) + bytes;
    watched.peak_bytes = max_u64(watched.peak_bytes, live_bytes);
    return memset(memory, 0xFF, bytes);
}

static void release(void *context, void *memory, uint64_t bytes) {
    (void)context;
    watched.live_bytes -= bytes;
    free(memory);
}

const tare_allocator watched_allocator = {.allocate = allocate, .release = release};

void report_faults(const char *kind, uint64_t count) {
    if (count)
        fprintf(stderr, "Faults injected: %s: %" PRIu64 "\n", kind, count);
}

static struct kept {
    struct kept *next;
    _Alignas(16) char data[];
} * kept;

void *test_memory(size_t bytes) {
    struct kept *block = calloc(1, sizeof *block + bytes);
    if (!block)
        abort();
    block->next = kept;
    kept = block;
    return block->data;
}

char *test_text(const char *format, ...) {
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    cr_assert_geq(length, 0);
    char *copy = memcpy(test_memory(length + 1), text, length);
    free(text);
    return copy;
}

static char *folder;

const char *test_folder(void) {
    if (!folder) {
        folder = test_text("%s/tare-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
        cr_assert(mkdtemp(folder));
    }
    return folder;
}

const char *test_file(const char *name, const void *data, size_t bytes) {
    char *path = test_text("%s/%s", test_folder(), name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    cr_assert(file, "cannot write %s", path);
    cr_assert_eq(fwrite(data, 1, bytes, file), bytes);
    cr_assert_eq(fclose(file), 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void end_test(void) {
    report_faults("allocator", watched.refusals);
    if (folder)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    while (kept) {
        struct kept *block = kept;
        kept = block->next;
        free(block);
    }
    cr_assert_eq(watched.live_bytes, 0, "%" PRIu64 " bytes were not released",
                 (uint64_t)watched.live_bytes);
}

double largest_difference(const float *a, const float *b, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = fabs((double)a[i] - b[i]);
        largest = isnan(difference) ? INFINITY : fmax(largest, difference);
    }
    return largest;
}

static uint64_t random_state;

void random_seed(uint64_t seed) {
    random_state = seed * UINT64_C(0x9E3779B97F4A7C15);
}

uint32_t random_below(uint32_t limit) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((random_state >> 32) * limit >> 32);
}
