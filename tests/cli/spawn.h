/* Running the tare command from a test. Every helper ends the test if it fails.
 *
 * A suite that uses them has `.init = sandbox_enter, .fini = sandbox_leave`. Each test is then a
 * process of its own in an empty working folder, so it may call setenv for the command's sake, and
 * whatever the helpers return lasts until it ends. */
#ifndef TARE_TESTS_CLI_SPAWN_H
#define TARE_TESTS_CLI_SPAWN_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#define TARE_COMMAND TARE_BUILD_DIR "/bin/tare"
#define FIXTURE(name) (TARE_SOURCE_DIR "/tests/models/fixtures/" name)

/* Also points the Hugging Face cache at ./hf, sets HF_HUB_OFFLINE, and empties TARE_CACHE, so that
 * no run stops to calibrate. */
void sandbox_enter(void);
void sandbox_leave(void);

struct launch {
    const char *const *words; /* the arguments, ended by null */
    const char *program;      /* default: TARE_COMMAND */
    const char *input;        /* the path of standard input; default: nothing */
    int output;               /* a descriptor for standard output; default: it is collected */
};
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct child {
    pid_t id;
    const char *output_path, *messages_path;
};

struct outcome {
    int status; /* 128 plus the signal, if one ended it */
    const char *output, *messages;
    size_t output_bytes;
    const json_t *json; /* the output, if it is one JSON object with no key twice */
    /* The most resident memory. It is at least the test's own private memory at the start. */
    uint64_t peak_bytes;
};

struct child child_start(struct launch launch);
struct outcome child_finish(struct child child);
#define SPAWN(...) child_finish(child_start((struct launch){__VA_ARGS__}))
#define TARE(...) SPAWN(.words = WORDS(__VA_ARGS__))

/* Checks that it succeeded, and gives its JSON. */
const json_t *result_of(struct outcome outcome);
#define TARE_JSON(...) result_of(TARE(__VA_ARGS__, "--json"))

/* Checks the status, and that the one line of messages holds `words`, as does `error` in any JSON.
 */
void check_failure(struct outcome outcome, int status, const char *words);

/* Members that must exist, with the right type. */
const json_t *member(const json_t *object, const char *key);
int64_t integer_at(const json_t *object, const char *key);
const char *string_at(const json_t *object, const char *key);
/* A line of the host pool's ledger. */
int64_t host_bytes(const json_t *result, const char *key);

const char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The contents have a zero after them. `bytes` may be null. */
char *file_read(const char *path, size_t *bytes);
/* Makes the folders above it too, and returns `path`. */
const char *file_write(const char *path, const void *data, size_t bytes);
const char *file_copy(const char *from, const char *to);

#endif
