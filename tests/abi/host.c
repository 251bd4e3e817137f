/* A host that knows tare only through dlopen, as another language does. It prints nothing unless
 * something is wrong.
 *
 *     abi-host SCENE MODEL LIBRARY [SECOND_LIBRARY] */
#include <dlfcn.h>
#include <fenv.h>
#include <glob.h>
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tare/models.h>
#include <unistd.h>

#define CALL(library, function) ((__typeof__(&(function)))dlsym(library, #function))

static _Thread_local tare_error error;
static const char *model_path, *library_path, *second_library_path;

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", what, error.message);
    _exit(EXIT_FAILURE);
}

static void *open_library(const char *path, int scope) {
    void *library = dlopen(path, RTLD_NOW | scope);
    require(library, library ? "" : dlerror());
    return library;
}

static tare_status step(void *library, tare_sequence *sequence) {
    tare_status status = CALL(library, tare_sequence_rewind)(sequence, 0, &error);
    return status ? status
                  : CALL(library, tare_sequence_evaluate)(sequence, (tare_token[40]){0}, 40, 1,
                                                          &error);
}

/* It has computed something, on three threads, and holds the only reference to all the rest. */
static tare_sequence *open_sequence(void *library) {
    const tare_runtime_options threads = {.struct_size = sizeof threads, .thread_count = 3};
    const tare_model_options options = {.struct_size = sizeof options, .context_tokens = 64};
    tare_runtime *runtime = NULL;
    tare_model *model = NULL;
    tare_sequence *sequence = NULL;
    require(!CALL(library, tare_runtime_create)(&threads, &runtime, &error) &&
                !CALL(library, tare_model_open)(runtime, model_path, &options, &model, &error) &&
                !CALL(library, tare_sequence_open)(model, &sequence, &error) &&
                !step(library, sequence),
            "running");
    CALL(library, tare_model_release)(model);
    CALL(library, tare_runtime_release)(runtime);
    return sequence;
}

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static bool maps(const char *name) {
    FILE *file = fopen("/proc/self/maps", "r");
    require(file, "reading the mappings");
    bool is_found = false;
    for (char line[1024]; fgets(line, sizeof line, file);)
        is_found |= strstr(line, name) != NULL;
    fclose(file);
    return is_found;
}

/* A thread is listed for a moment after it has been joined. */
static bool is_alone(void) {
    for (int tries = 0; tries < 10000 && count_files("/proc/self/task/*") > 1; tries++)
        usleep(1000);
    return count_files("/proc/self/task/*") == 1;
}

static void come_and_go(void) {
    size_t descriptors = count_files("/proc/self/fd/*");
    for (int i = 0; i < 100; i++) {
        void *library = open_library(library_path, RTLD_LOCAL);
        CALL(library, tare_sequence_release)(open_sequence(library));
        dlclose(library);
    }
    require(count_files("/proc/self/fd/*") == descriptors, "files are left open");
    require(is_alone(), "threads are left");
    require(!maps("libtare") && !maps(model_path), "files are left mapped");
}

static tare_sequence *kept;

static void *run_for_ever(void *library) {
    while (step(library, kept) == TARE_OK)
        continue;
    require(false, "running while the process exits");
    return NULL;
}

static void leave_it_running(void) {
    void *library = open_library(library_path, RTLD_LOCAL);
    kept = open_sequence(library);
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_for_ever, library) == 0, "starting a thread");
    usleep(20000);
}

static void fork_beside_a_run(void) {
    leave_it_running();
    void *library = open_library(library_path, RTLD_LOCAL);
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(step(library, kept));
        }
        int outcome = 0;
        require(waitpid(child, &outcome, 0) == child && WIFEXITED(outcome) &&
                    WEXITSTATUS(outcome) == TARE_ERROR_STATE,
                "the child was not refused");
    }
}

struct settings {
    cpu_set_t cores;
    bool is_blocked[NSIG];
    void (*handlers[NSIG])(int);
    int rounding;
    bool keeps_subnormals;
    locale_t locale;
    size_t variable_count;
};

static void read_settings(struct settings *settings) {
    memset(settings, 0, sizeof *settings);
    sched_getaffinity(0, sizeof settings->cores, &settings->cores);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        settings->handlers[number] = action.sa_handler;
        settings->is_blocked[number] = sigismember(&blocked, number) == 1;
    }
    settings->rounding = fegetround();
    volatile float tiny = 0x1p-140F;
    settings->keeps_subnormals = tiny * 0.5F != 0;
    settings->locale = uselocale(NULL);
    while (environ[settings->variable_count])
        settings->variable_count++;
}

static void keep_the_settings(void) {
    struct settings before, after;
    read_settings(&before);
    void *library = open_library(library_path, RTLD_LOCAL);
    kept = open_sequence(library);
    tare_model *none;
    require(CALL(library, tare_model_open)(NULL, library_path, NULL, &none, &error) != TARE_OK,
            "a library passed for a model");
    read_settings(&after);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both were cleared whole */
    require(memcmp(&before, &after, sizeof before) == 0, "the process's settings have changed");
}

/* The second is a libtare alone, and must use itself and its own plugins. */
static void meet_another_copy(void) {
    void *first = open_library(library_path, RTLD_GLOBAL);
    kept = open_sequence(first);
    void *second = open_library(second_library_path, RTLD_LOCAL);
    require(dlsym(first, "tare_version") != dlsym(second, "tare_version"), "there is one copy");

    tare_runtime *runtime = NULL;
    tare_graph *graph = NULL;
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    require(!CALL(second, tare_runtime_create)(NULL, &runtime, &error) &&
                !CALL(second, tare_graph_create)(runtime, &graph, &error),
            "starting the second");
    size_t folder_bytes = strrchr(second_library_path, '/') - second_library_path;
    require(strncmp(CALL(second, tare_runtime_plugin)(runtime, 0)->path, second_library_path,
                    folder_bytes) == 0,
            "the second took the plugins of the first");
    tare_tensor x = CALL(second, tare_graph_input)(graph, "x", TARE_TYPE_F32, 1, &(tare_dim){1});
    tare_tensor root = CALL(second, tare_graph_unary)(graph, TARE_OP_SQRT, x);
    tare_tensor y = CALL(second, tare_graph_output)(graph, "y", root);
    require(!CALL(second, tare_plan_create)(graph, NULL, &plan, &error) &&
                !CALL(second, tare_program_load)(plan, NULL, &program, &error) &&
                !CALL(second, tare_session_open)(program, &session, &error),
            "loading on the second");
    *(float *)CALL(second, tare_session_view)(session, x)->data = 9;
    require(!step(first, kept) && !CALL(second, tare_session_run)(session, 0, NULL, 0, &error) &&
                *(float *)CALL(second, tare_session_view)(session, y)->data == 3,
            "running both");
    CALL(second, tare_session_release)(session);
    CALL(second, tare_program_release)(program);
    CALL(second, tare_plan_release)(plan);
    CALL(second, tare_graph_release)(graph);
    CALL(second, tare_runtime_release)(runtime);
    dlclose(second);
    require(!step(first, kept), "running the first alone again");
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"cycles", come_and_go},
                  {"exit", leave_it_running},
                  {"fork", fork_beside_a_run},
                  {"settings", keep_the_settings},
                  {"copies", meet_another_copy}};
    require(argc >= 4, "too few arguments");
    model_path = argv[2], library_path = argv[3], second_library_path = argv[4];
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            return scenes[i].play(), EXIT_SUCCESS;
    return EXIT_FAILURE;
}
