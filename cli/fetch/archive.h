/* Downloading a PyTorch checkpoint without its tensors' values. */
#ifndef TARE_CLI_FETCH_ARCHIVE_H
#define TARE_CLI_FETCH_ARCHIVE_H

#include "cli/fetch/client.h"

/* `descriptor` has the file's size and holds its first `head_bytes`. Adds the rest of what the
 * model reader looks at. */
tare_status archive_download(struct client *client, const struct remote_file *file, int descriptor,
                             uint64_t head_bytes, tare_error *error);

#endif
