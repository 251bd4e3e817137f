/* A Hugging Face hub on the loopback interface, with the one repository acme/tiny. */
#ifndef TARE_TESTS_CLI_MOCK_HUB_H
#define TARE_TESTS_CLI_MOCK_HUB_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define MOCK_COMMIT "0123456789abcdef0123456789abcdef01234567"

struct mock_file {
    const char *name, *etag, *data;
    size_t bytes;
    size_t announced_bytes; /* in answer to HEAD */
    atomic_size_t sent_bytes;
};

/* Change it only between commands. It serves one request at a time. */
struct mock_hub {
    struct mock_file files[16];
    int file_count;
    const char *commit;
    const char *token;              /* if set, the files are gated behind it */
    const struct mock_hub *storage; /* if set, requests for files are redirected there */
    bool ignores_ranges;
    const char *content_range; /* if set, every part is said to be this */
    size_t cut_bytes;          /* if set, no body is longer than this */
    size_t fail_from_bytes;    /* if set, no file is served from this offset on */

    atomic_int requests, requests_with_token;
    int port, listener;
    pthread_t thread;
};

/* Starts a hub, and points HF_ENDPOINT at it. */
void mock_hub_start(struct mock_hub *hub);
/* Adds a file, with the contents of a local one. */
struct mock_file *mock_hub_add(struct mock_hub *hub, const char *name, const char *path);
/* Call it before sandbox_leave. */
void mock_hub_stop(struct mock_hub *hub);

#endif
