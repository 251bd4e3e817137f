/* Requests to the hub, or to the mirror that HF_ENDPOINT names. */
#ifndef TARE_CLI_FETCH_CLIENT_H
#define TARE_CLI_FETCH_CLIENT_H

#include "cli/hub/listing.h"
#include "cli/output/console.h"

#include <curl/curl.h>

struct client {
    CURL *curl;
    struct repository *repository;
    struct path endpoint;
    char token[1024];    /* or empty */
    uint32_t step_bytes; /* the least that is worth a request */
};

struct remote_file {
    struct path url;
    char etag[NAME_MAX]; /* a plain name */
    uint64_t bytes;
};

/* Close it, also after a failure. */
tare_status client_open(struct client *client, struct repository *repository, tare_error *error);
void client_close(struct client *client);

/* Sets the repository's commit to the newest, and gives its listing. */
tare_status client_list(struct client *client, json_t **names, tare_error *error);
tare_status client_describe(struct client *client, const char *name, struct remote_file *file,
                            tare_error *error);

/* Writes a file's bytes from `first` up to `end` at the same offsets of `descriptor`, in order.
 * A broken transfer goes on where it stopped. `progress` may be null. */
tare_status client_read(struct client *client, const struct remote_file *file, uint64_t first,
                        uint64_t end, int descriptor, struct progress *progress, tare_error *error);

#endif
