/* From the MODEL of a command line to a path. */
#ifndef TARE_CLI_HUB_LOCATE_H
#define TARE_CLI_HUB_LOCATE_H

#include "cli/hub/repository.h"

/* A model on the hub is taken from the cache, without any request, if all that is needed is there.
 * Otherwise the program tare-fetch downloads it, so that libcurl never weighs on this process. */
tare_status locate_model(const char *model, enum need need, struct path *path, tare_error *error);
/* As locate_model for NEED_WEIGHTS, and a speech model on the hub also gets the files of the voice
 * of that name, unless it is null or an .npz file. A name that the model lacks is left for the
 * model's reader to refuse. */
tare_status locate_voice(const char *model, const char *voice, struct path *path,
                         tare_error *error);
/* As locate_model for NEED_HEADERS, with a speech model's list of voices. */
tare_status locate_voice_list(const char *model, struct path *path, tare_error *error);

#endif
