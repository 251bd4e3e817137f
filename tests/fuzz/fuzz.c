/* libFuzzer's entry points. Besides its own flags, a fuzzer takes one of these as its first:
 *
 *     --seed=FOLDER    writes the starting inputs there, prints its input size and brief runs, and
 * ends
 *     --seconds=N      ends after so much CPU time, however busy the machine is */
#include "tests/fuzz/fuzz.h"

#include "support/numbers.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_LIVE_BYTES = 64 << 20, MAX_INPUT_SECONDS = 5 };

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static _Atomic uint64_t live_bytes;
static const char *seed_folder;
static char scratch_folder[PATH_MAX];
tare_runtime *fuzz_runtime;
tare_error fuzz_error;

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    void *memory;
    if (saturating_add(live_bytes, bytes) > MAX_LIVE_BYTES ||
        posix_memalign(&memory, max_u64(alignment, sizeof memory), bytes))
        return NULL;
    live_bytes += bytes;
    return memory;
}

static void release(void *context, void *memory, uint64_t bytes) {
    (void)context;
    live_bytes -= bytes;
    free(memory);
}

const tare_allocator fuzz_allocator = {.allocate = allocate, .release = release};

const tare_runtime_options fuzz_runtime_options = {
    .struct_size = sizeof fuzz_runtime_options,
    .flags = TARE_RUNTIME_IGNORE_ENVIRONMENT,
    .thread_count = 1,
    .budget_count = 1,
    .budgets = &(tare_budget){"host", 1 << 30},
    .allocator = &fuzz_allocator,
    .plugins = "cpu",
    .cache_folder = "",
};

void fuzz_stop(const char *finding) {
    fprintf(stderr, "Required: %s\nLast error: %s\n", finding, fuzz_error.message);
    abort();
}

bool fuzz_ok(tare_status status) {
    if (!status)
        return true;
    FUZZ_REQUIRE(fuzz_error.status == status);
    FUZZ_REQUIRE(fuzz_error.message[0] && !strchr(fuzz_error.message, '\n'));
    fuzz_error.status = TARE_OK;
    return false;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch_folder(void) {
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_scratch_folder(void) {
    if (!*scratch_folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch_folder, PATH_MAX, "%s/tare-fuzz-XXXXXX",
                 parent && *parent ? parent : P_tmpdir);
        FUZZ_REQUIRE(mkdtemp(scratch_folder) && !atexit(remove_scratch_folder));
    }
    return scratch_folder;
}

uint8_t *fuzz_read(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    if (!file)
        fuzz_stop(path);
    fseek(file, 0, SEEK_END);
    *bytes = (size_t)ftell(file);
    rewind(file);
    uint8_t *data = calloc(*bytes + 1, 1);
    FUZZ_REQUIRE(data && fread(data, 1, *bytes, file) == *bytes);
    fclose(file);
    return data;
}

void fuzz_seed(const void *data, size_t bytes) {
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%03u", seed_folder, count++);
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(bytes <= fuzzer.max_input_bytes);
    FUZZ_REQUIRE(file && fwrite(data, 1, bytes, file) == bytes && !fclose(file));
}

void fuzz_seed_file(const char *path) {
    size_t bytes;
    uint8_t *data = fuzz_read(path, &bytes);
    fuzz_seed(data, bytes);
    free(data);
}

/* libFuzzer takes SIGUSR1 as a request to finish. */
static void finish_after(long seconds) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    FUZZ_REQUIRE(!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer));
    FUZZ_REQUIRE(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL));
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    const char *first = *count > 1 ? (*arguments)[1] : "", *seconds = after(first, "--seconds=");
    FUZZ_REQUIRE(!tare_runtime_create(&fuzz_runtime_options, &fuzz_runtime, &fuzz_error));
    if (fuzzer.set_up)
        fuzzer.set_up();
    seed_folder = after(first, "--seed=");
    if (seed_folder) {
        fuzzer.seed();
        printf("%u %u\n", fuzzer.max_input_bytes, fuzzer.brief_runs);
        exit(0);
    }
    if (seconds)
        finish_after(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    uint64_t held_bytes = live_bytes;
    clock_t start = clock();
    fuzzer.run(data, bytes);
    FUZZ_REQUIRE(live_bytes == held_bytes);
    FUZZ_REQUIRE(clock() - start < MAX_INPUT_SECONDS * CLOCKS_PER_SEC);
    return 0;
}
