/* What the BLAS plugin does, and does not do, to the process that it is loaded into. */
#include "tests/runtime/harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MODULE "blas/openblas.so"

enum { MAX_TOKENS = 512, DEPTH = 288, ROWS = 80, RESULTS = MAX_TOKENS * ROWS };

TestSuite(blas, .fini = end_test, .timeout = 120);

/* The two calls through which OpenBLAS gets memory. Sanitizers need malloc for themselves. */
static _Atomic uint64_t system_allocations;
#ifndef IS_SANITIZED
void *real_malloc(size_t bytes) __asm__("__libc_malloc");
__attribute__((visibility("default"))) void *malloc(size_t size) {
    system_allocations++;
    return real_malloc(size);
}

long counted_mmap(void *at, size_t bytes, int access, int flags, int file,
                  off_t offset) __asm__("mmap");
__attribute__((visibility("default"))) long counted_mmap(void *at, size_t bytes, int access,
                                                         int flags, int file, off_t offset) {
    system_allocations++;
    return syscall(SYS_mmap, at, bytes, access, flags, file, offset);
}
#endif

/* The sum of a field over a file of /proc/self, or over only the mappings that name `part`. */
static int64_t process_figure(const char *file_name, const char *part, const char *field) {
    FILE *file = fopen(file_name, "r");
    cr_assert(file);
    int64_t sum = 0;
    bool counts = !part;
    for (char line[4096]; fgets(line, sizeof line, file);) {
        if (part && line[strspn(line, "0123456789abcdef")] == '-')
            counts = strstr(line, part);
        if (counts && strncmp(line, field, strlen(field)) == 0)
            sum += strtoll(line + strlen(field), NULL, 10);
    }
    fclose(file);
    return sum;
}

static int64_t status_figure(const char *field) {
    return process_figure("/proc/self/status", NULL, field);
}

static int64_t module_resident_bytes(void) {
    return process_figure("/proc/self/smaps", MODULE, "Rss:") * 1024;
}

static tare_runtime *blas_runtime(void) {
    return open_runtime((tare_runtime_options){.plugins = "cpu,blas", .devices = "blas"});
}

/* Small integers, so that every order of summing gives the same bits. */
static float weight_at(int row, int column) {
    return (float)((row * 7 + column * column) % 11 - 5);
}

static float input_at(int token, int column) {
    return (float)((token + column * 3) % 13 - 6);
}

static tare_tensor input, output;
static float expected[RESULTS];

static tare_plan *plan_product(tare_runtime *runtime) {
    static float weights[ROWS][DEPTH];
    memset(expected, 0, sizeof expected);
    for (int i = 0; i < ROWS * DEPTH; i++)
        weights[i / DEPTH][i % DEPTH] = weight_at(i / DEPTH, i % DEPTH);
    for (int i = 0; i < RESULTS; i++) {
        if (i >= 13 * ROWS) /* the inputs repeat */
            expected[i] = expected[i - 13 * ROWS];
        for (int column = 0; i < 13 * ROWS && column < DEPTH; column++)
            expected[i] += input_at(i / ROWS, column) * weights[i % ROWS][column];
    }
    tare_graph *graph = open_graph(runtime);
    tare_dim tokens = tare_graph_symbol(graph, "tokens", 1, MAX_TOKENS);
    input = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(tokens, DEPTH));
    tare_tensor weight =
        tare_graph_constant(graph, "w", TARE_TYPE_F32, SHAPE(ROWS, DEPTH), weights);
    output = tare_graph_output(graph, "y", tare_graph_matmul(graph, input, weight));
    return plan_graph(graph, OPTIONS(tare_plan_options, .session_count = 2));
}

static tare_program *load_product(tare_runtime *runtime) {
    tare_plan *plan = plan_product(runtime);
    tare_program *program;
    OK(tare_program_load(plan, NULL, &program, &error));
    tare_plan_release(plan);
    return program;
}

/* Returns the session if its results are right at every `step`th batch size, down from the most. */
static tare_session *run_batches(tare_session *session, int step) {
    float *x = floats_of(session, input), *y = floats_of(session, output);
    for (int i = 0; i < MAX_TOKENS * DEPTH; i++)
        x[i] = input_at(i / DEPTH, i % DEPTH);
    for (int64_t tokens = MAX_TOKENS; tokens > 0; tokens -= step) {
        memset(y, 0xFF, tokens * ROWS * sizeof *y);
        if (tare_session_run(session, 0, &tokens, 1, NULL) ||
            memcmp((char *)y, (char *)expected, tokens * ROWS * sizeof *y) != 0)
            return NULL;
    }
    return session;
}

static void check_runtime(tare_runtime *runtime) {
    tare_session *session = open_session(plan_product(runtime));
    cr_assert(run_batches(session, 255));
    tare_session_release(session);
}

Test(blas, is_mapped_only_while_a_session_uses_it_and_is_counted) {
    tare_runtime_options options = {.plugins = "cpu,blas", .thread_count = 1};
    tare_plan *cpu_plan = plan_product(open_runtime(options));
    int64_t cpu_overhead = tare_plan_ledger(cpu_plan, 0)->overhead;
    tare_session *cpu_session = open_session(cpu_plan);
    options.devices = "blas";
    tare_plan *plan = plan_product(open_runtime(options));
    int64_t charged = tare_plan_ledger(plan, 0)->overhead - cpu_overhead;
    cr_assert_eq(module_resident_bytes(), 0);

    int64_t threads = status_figure("Threads:");
    tare_session *session = open_session(plan);
    cr_assert(run_batches(session, 73));
    cr_assert_gt(module_resident_bytes(), 0);
    cr_assert_leq(module_resident_bytes(), charged);
    cr_assert_eq(status_figure("Threads:"), threads);
    tare_session_release(session);
    cr_assert_eq(module_resident_bytes(), 0);
    tare_session_release(cpu_session);
}

Test(blas, allocates_nothing_at_any_batch_size) {
    tare_session *session = open_session(plan_product(blas_runtime()));
    uint64_t before = system_allocations + watched.calls;
    bool is_right = run_batches(session, 1);
    uint64_t after = system_allocations + watched.calls;
    cr_assert(is_right);
    cr_assert_eq(after, before);
    tare_session_release(session);
}

Test(blas, reports_an_address_space_limit_and_recovers) {
    tare_program *program = load_product(blas_runtime());
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_AS, &usual), 0);
    struct stat module;
    cr_assert_eq(stat(PLUGIN_FOLDER "/" MODULE, &module), 0);
    rlim_t used = status_figure("VmSize:") * 1024;
    tare_session *session;

    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){used + 6 * MIB, usual.rlim_max}), 0);
    REFUSED(tare_session_open(program, &session, &error), TARE_ERROR_DEVICE,
            "cannot load OpenBLAS");
    /* Far less than one of OpenBLAS's own buffers. */
    struct rlimit enough = {used + 12 * MIB + module.st_size, usual.rlim_max};
    cr_assert_eq(setrlimit(RLIMIT_AS, &enough), 0);
    OK(tare_session_open(program, &session, &error));
    cr_assert(run_batches(session, 255));
    cr_assert_eq(setrlimit(RLIMIT_AS, &usual), 0);
    tare_session_release(session);
    tare_program_release(program);
}

Test(blas, survives_each_refused_allocation) {
    tare_program *program = load_product(blas_runtime());
    tare_session *session;
    for (uint64_t granted = 0;; granted++) {
        watched.refuse_call = watched.calls + granted + 1;
        tare_status status = tare_session_open(program, &session, &error);
        if (status == TARE_OK)
            break;
        cr_assert_eq(status, TARE_ERROR_MEMORY);
        cr_assert_eq(module_resident_bytes(), 0);
    }
    cr_assert(run_batches(session, 255));
    tare_session_release(session);
    tare_program_release(program);
}

static void *run_on_thread(void *session) {
    return run_batches(session, 7);
}

Test(blas, runs_sessions_on_several_threads) {
    /* Two share a runtime and take turns on its workers; the third runs beside them. */
    tare_program *programs[] = {load_product(blas_runtime()), load_product(blas_runtime())};
    tare_session *sessions[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        OK(tare_session_open(programs[i / 2], &sessions[i], &error));
        cr_assert_eq(pthread_create(&threads[i], NULL, run_on_thread, sessions[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        void *result;
        cr_assert_eq(pthread_join(threads[i], &result), 0);
        cr_assert_eq(result, sessions[i]);
        tare_session_release(sessions[i]);
    }
    tare_program_release(programs[0]);
    tare_program_release(programs[1]);
}

Test(blas, works_after_reloading_and_after_fork) {
    for (int i = 0; i < 20; i++)
        check_runtime(blas_runtime());
    tare_session *inherited = open_session(plan_product(blas_runtime()));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool is_refused =
            tare_session_run(inherited, 0, &(int64_t){9}, 1, NULL) == TARE_ERROR_STATE;
        tare_runtime_options options = {
            .plugins = "cpu,blas", .devices = "blas", .thread_count = 1};
        _exit(!is_refused || !run_batches(open_session(plan_product(open_runtime(options))), 255));
    }
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    cr_assert(run_batches(inherited, 255));
    tare_session_release(inherited);
}

Test(blas, leaves_the_host_its_own_openblas) {
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        cr_skip_test("%s", dlerror());
    ((void (*)(int))dlsym(library, "openblas_set_num_threads"))(2);
    int (*thread_count)(void) = (int (*)(void))dlsym(library, "openblas_get_num_threads");
    int before = thread_count();
    check_runtime(blas_runtime());
    cr_assert_eq(thread_count(), before);
}

static void copy_plugin(const char *name) {
    const char *path = test_text("%s/%s", PLUGIN_FOLDER, name);
    struct stat about;
    FILE *file = fopen(path, "rb");
    cr_assert(file && stat(path, &about) == 0);
    void *bytes = test_memory(about.st_size);
    cr_assert_eq(fread(bytes, about.st_size, 1, file), 1);
    fclose(file);
    test_file(test_text("moved pl\u00FCgins/%s", name), bytes, about.st_size);
}

Test(blas, is_missed_only_if_named) {
    tare_runtime_options unnamed = {
        .plugins = "cpu,blas", .plugin_path = test_text("%s/moved pl\u00FCgins", test_folder())};
    tare_runtime_options named = unnamed;
    named.devices = "blas";
    tare_runtime *runtime;

    copy_plugin("libtare-cpu.so");
    check_runtime(open_runtime(unnamed));
    REFUSED(try_runtime(named, &runtime), TARE_ERROR_DEVICE, "blas");
    copy_plugin("libtare-blas.so");
    check_runtime(open_runtime(unnamed));
    REFUSED(try_runtime(named, &runtime), TARE_ERROR_DEVICE, "cannot read its copy of OpenBLAS");
    copy_plugin(MODULE);
    check_runtime(open_runtime(named));
}
