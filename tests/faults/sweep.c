#include "tests/faults/sweep.h"

#include <dirent.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    const char *words; /* in the message of an error; null if there must be none */
} rules[INJECTION_COUNT] = {
    [INJECT_ALLOCATOR] = {"allocator", "memory"},
    [INJECT_MALLOC] = {"malloc", ""},
    [INJECT_MAP] = {"mmap", "memory"},
    [INJECT_THREAD] = {"thread", "thread"},
    [INJECT_LIBRARY] = {"dlopen", "injected"},
    [INJECT_OPEN] = {"open", "Too many open files"},
    [INJECT_INSPECT] = {"stat", ""},
    [INJECT_READ] = {"read", "Input/output error"},
    [INJECT_CUT] = {"cut file", "cut"},
    [INJECT_WRITE] = {"full disk", "No space left"},
    [INJECT_SHORT] = {"short read or write", NULL},
    [INJECT_INTERRUPT] = {"interrupted call", NULL},
    [INJECT_PLUGIN] = {"plugin", "injected"},
};

struct holdings {
    int64_t allocated_bytes, reserved_bytes, mapped_bytes, descriptors, libraries, drafts, threads;
};

struct sweeper {
    const struct life *life;
    struct objects objects;
    struct holdings at_birth;
    uint64_t results[MAX_STEPS];
    struct injected census[MAX_STEPS];
    char occasion[128];
};

static int64_t count_descriptors(void) {
    int64_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int64_t count_drafts(void) {
    char pattern[PATH_MAX];
    glob_t paths = {0};
    snprintf(pattern, sizeof pattern, "%s/" WRITTEN "/*.??????", test_folder());
    glob(pattern, 0, NULL, &paths);
    int64_t count = (int64_t)paths.gl_pathc;
    globfree(&paths);
    return count;
}

static struct holdings holdings_of(const struct objects *objects) {
    return (struct holdings){(int64_t)watched.live_bytes,
                             (int64_t)(tare_runtime_reserved_bytes(objects->runtime, 0) +
                                       tare_runtime_reserved_bytes(objects->runtime, 1)),
                             taken.mapped_bytes,
                             count_descriptors(),
                             taken.libraries,
                             count_drafts(),
                             taken.threads};
}

static void check_holdings(const struct sweeper *sweeper, struct holdings before) {
    struct holdings now = holdings_of(&sweeper->objects);
    /* A runtime keeps the threads that it has started. */
    if (sweeper->objects.runtime)
        before.threads = now.threads;
#define CHECK_KEPT(field)                                                                          \
    if (now.field != before.field)                                                                 \
    cr_assert_fail("%s: " #field " rose by %" PRId64, sweeper->occasion, now.field - before.field)
    CHECK_KEPT(allocated_bytes);
    CHECK_KEPT(reserved_bytes);
    CHECK_KEPT(mapped_bytes);
    CHECK_KEPT(descriptors);
    CHECK_KEPT(libraries);
    CHECK_KEPT(drafts);
    CHECK_KEPT(threads);
}

static tare_status take_step(struct sweeper *sweeper, uint32_t step) {
    error = (tare_error){0};
    sweeper->objects.result = 0;
    return sweeper->life->steps[step](sweeper->life, &sweeper->objects);
}

static void check_success(const struct sweeper *sweeper, uint32_t step, tare_status status) {
    if (status || sweeper->objects.result != sweeper->results[step])
        cr_assert_fail("%s: step %u then gave %s", sweeper->occasion, step,
                       status ? error.message : "another result");
}

static void live(struct sweeper *sweeper, uint32_t first, uint32_t end) {
    for (uint32_t step = first; step < end && sweeper->life->steps[step]; step++)
        check_success(sweeper, step, take_step(sweeper, step));
}

static void finish(struct sweeper *sweeper, uint32_t first) {
    live(sweeper, first, MAX_STEPS);
    release_objects(&sweeper->objects);
    check_holdings(sweeper, sweeper->at_birth);
}

/* The first life leaves caches behind, so the second is the one that later ones resemble. */
static void take_census(struct sweeper *sweeper) {
    for (int turn = 0; turn < 2; turn++) {
        sweeper->at_birth = holdings_of(&sweeper->objects);
        for (uint32_t step = 0; step < MAX_STEPS && sweeper->life->steps[step]; step++) {
            injector_arm(INJECTION_COUNT, 0, false);
            tare_status status = take_step(sweeper, step);
            sweeper->census[step] = injector_disarm();
            sweeper->results[step] = sweeper->objects.result;
            check_success(sweeper, step, status);
        }
        release_objects(&sweeper->objects);
    }
}

static void check_failure(const struct sweeper *sweeper, enum injection kind, tare_status status) {
    const char *words = rules[kind].words;
    if (!words || status == TARE_ERROR_INTERNAL || error.status != status || !*error.message ||
        !strstr(error.message, words))
        cr_expect_fail("%s gave %d: %s", sweeper->occasion, status, error.message);
}

/* Returns how many faults it injected. */
static uint64_t sweep_step(struct sweeper *sweeper, uint32_t step, enum injection kind,
                           bool persists) {
    live(sweeper, 0, step);
    for (uint64_t call = 1;; call++) {
        struct holdings before = holdings_of(&sweeper->objects);
        injector_arm(kind, call, persists);
        tare_status status = take_step(sweeper, step);
        const char *name = injector_disarm().name;
        snprintf(sweeper->occasion, sizeof sweeper->occasion, "step %u, %s %" PRIu64 "%s (%s)",
                 step, rules[kind].name, call, persists ? " and later" : "",
                 name ? name : "not reached");
        if (status && name) {
            check_failure(sweeper, kind, status);
            check_holdings(sweeper, before);
            continue;
        }
        check_success(sweeper, step, status);
        finish(sweeper, step + 1);
        if (!name)
            return call - 1;
        live(sweeper, 0, step);
    }
}

void sweep(const struct life *life, uint32_t first, uint32_t kinds) {
    struct sweeper sweeper = {.life = life, .occasion = "without faults"};
    test_file(WRITTEN "/other", "", 0);
    take_census(&sweeper);
    for (enum injection kind = 0; kind < INJECTION_COUNT; kind++) {
        uint64_t count = 0;
        for (uint32_t step = first; kinds & ONLY(kind) && step < MAX_STEPS; step++) {
            if (!sweeper.census[step].calls[kind])
                continue;
            count += sweep_step(&sweeper, step, kind, false);
            /* A call that is always interrupted would be tried for ever. */
            if (getenv("TARE_LONG_TESTS") && kind != INJECT_INTERRUPT)
                count += sweep_step(&sweeper, step, kind, true);
        }
        cr_expect(count || !(kinds & ONLY(kind)), "no call of the kind '%s'", rules[kind].name);
        report_faults(rules[kind].name, count);
    }
}
