/* Downloading only the header of a GGUF, safetensors or PyTorch file. */
#ifndef TARE_CLI_FETCH_HEADER_H
#define TARE_CLI_FETCH_HEADER_H

#include "cli/fetch/client.h"

/* Leaves in `descriptor` a file of the true size, with a hole where the weights would be. */
tare_status header_download(struct client *client, const struct remote_file *file, int descriptor,
                            tare_error *error);

#endif
