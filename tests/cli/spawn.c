#include "tests/cli/spawn.h"

#include "support/memory.h"
#include "support/numbers.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 100, CHILD_SECONDS = 300 };

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    return aligned_alloc(alignment, round_up(bytes, alignment));
}

static void release(void *context, void *memory, uint64_t bytes) {
    (void)context, (void)bytes;
    free(memory);
}

static const tare_allocator allocator = {NULL, allocate, release};
static struct region kept = {.allocator = &allocator};
static json_t *kept_json;
static char sandbox[] = "/tmp/tare-test-XXXXXX";

void sandbox_enter(void) {
    cr_assert(mkdtemp(sandbox) && chdir(sandbox) == 0);
    static const char *const unset[] = {"HF_HUB_CACHE",    "HUGGINGFACE_HUB_CACHE", "HF_TOKEN",
                                        "HF_TOKEN_PATH",   "HF_ENDPOINT",           "TARE_DEVICES",
                                        "TARE_PLUGIN_PATH"};
    for (size_t i = 0; i < COUNT_OF(unset); i++)
        unsetenv(unset[i]);
    setenv("HF_HOME", text_of("%s/hf", sandbox), 1);
    setenv("XDG_CACHE_HOME", text_of("%s/cache", sandbox), 1);
    setenv("TARE_CACHE", "", 1);
    setenv("HF_HUB_OFFLINE", "1", 1);
    kept_json = json_array();
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

void sandbox_leave(void) {
    nftw(sandbox, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    json_decref(kept_json);
    region_free(&kept);
}

const char *text_of(const char *format, ...) {
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cr_assert_lt(length, (int)sizeof text);
    return region_string(&kept, text);
}

char *file_read(const char *path, size_t *bytes) {
    struct stat facts = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    cr_assert(descriptor >= 0 && fstat(descriptor, &facts) == 0, "cannot open %s", path);
    char *data = region_allocate(&kept, facts.st_size + 1, 1);
    cr_assert_eq(read(descriptor, data, facts.st_size), facts.st_size);
    close(descriptor);
    if (bytes)
        *bytes = facts.st_size;
    return data;
}

const char *file_write(const char *path, const void *data, size_t bytes) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(text_of("%.*s", (int)(slash - path), path), 0777);
    FILE *stream = fopen(path, "wbe");
    cr_assert(stream && fwrite(data, 1, bytes, stream) == bytes && fclose(stream) == 0,
              "cannot write %s", path);
    return path;
}

const char *file_copy(const char *from, const char *to) {
    size_t bytes;
    const char *data = file_read(from, &bytes);
    return file_write(to, data, bytes);
}

struct child child_start(struct launch launch) {
    static int count;
    count++;
    struct child child = {0, file_write(text_of("%s/.output-%d", sandbox, count), "", 0),
                          file_write(text_of("%s/.messages-%d", sandbox, count), "", 0)};
    const char *words[MAX_WORDS + 1] = {launch.program ? launch.program : TARE_COMMAND};
    for (int i = 0; launch.words && launch.words[i]; i++) {
        cr_assert_lt(i + 1, MAX_WORDS);
        words[i + 1] = launch.words[i];
    }
    /* With vfork or posix_spawn, all of the test's memory would count towards the child's peak. */
    child.id = fork();
    cr_assert_geq(child.id, 0);
    if (child.id)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(CHILD_SECONDS);
    dup2(open(launch.input ? launch.input : "/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(launch.output ? launch.output : open(child.output_path, O_WRONLY | O_CLOEXEC),
         STDOUT_FILENO);
    dup2(open(child.messages_path, O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    execv(words[0], (char *const *)words);
    _exit(127);
}

struct outcome child_finish(struct child child) {
    int status;
    struct rusage usage;
    cr_assert_eq(wait4(child.id, &status, 0, &usage), child.id);
    struct outcome outcome = {
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .messages = file_read(child.messages_path, NULL),
        .peak_bytes = (uint64_t)usage.ru_maxrss * 1024,
    };
    outcome.output = file_read(child.output_path, &outcome.output_bytes);
    json_t *json = json_loadb(outcome.output, outcome.output_bytes,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    outcome.json = json_is_object(json) ? json : NULL;
    json_array_append_new(kept_json, json);
    return outcome;
}

const json_t *result_of(struct outcome outcome) {
    cr_assert_eq(outcome.status, 0, "status %d: %s", outcome.status, outcome.messages);
    cr_assert(outcome.json, "not a JSON object: %s", outcome.output);
    cr_assert_null(json_object_get(outcome.json, "error"));
    return outcome.json;
}

void check_failure(struct outcome outcome, int status, const char *words) {
    const char *line = outcome.messages, *end = strchr(line, '\n');
    cr_expect_eq(outcome.status, status, "status %d, not %d: %s", outcome.status, status, line);
    cr_expect(strstr(line, "tare: ") == line && end && !end[1], "not one line: %s", line);
    cr_expect(strstr(line, words), "'%s' is not in: %s", words, line);
    if (outcome.output[0] == '{')
        cr_expect(strstr(string_at(outcome.json, "error"), words), "%s", outcome.output);
}

const json_t *member(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    cr_assert(value, "no member '%s'", key);
    return value;
}

int64_t integer_at(const json_t *object, const char *key) {
    cr_assert(json_is_integer(member(object, key)), "'%s' is not an integer", key);
    return json_integer_value(member(object, key));
}

const char *string_at(const json_t *object, const char *key) {
    cr_assert(json_is_string(member(object, key)), "'%s' is not a string", key);
    return json_string_value(member(object, key));
}

int64_t host_bytes(const json_t *result, const char *key) {
    const json_t *host = json_array_get(member(result, "pools"), 0);
    cr_assert_str_eq(string_at(host, "name"), "host");
    return integer_at(host, key);
}
