/* Writing into the cache. A file gets its name only once it is complete, so that a reader needs no
 * lock; writers take the locks that huggingface_hub takes. */
#ifndef TARE_CLI_FETCH_STORE_H
#define TARE_CLI_FETCH_STORE_H

#include "cli/fetch/client.h"

/* Puts a file into the snapshot. Unless `whole`, it also goes into tare's own folder, and if it
 * holds weights, only there and only as a header. */
tare_status store_file(struct client *client, const char *name, bool whole, bool has_weights,
                       tare_error *error);
/* Saves the names of the commit's files, and points the ref at it. */
tare_status store_commit(const struct repository *repository, const json_t *names,
                         tare_error *error);

#endif
