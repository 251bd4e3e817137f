/* Which files of a repository make up its model. Looking in the cache and downloading both go
 * through here, so they agree on when a model is complete. */
#ifndef TARE_CLI_HUB_GATHER_H
#define TARE_CLI_HUB_GATHER_H

#include "cli/hub/listing.h"

struct gathering {
    const struct repository *repository;
    json_t *names; /* the repository's listing */
    enum need need;
    bool whole; /* which folder the files go in; see repository_file */
    /* Sees to it that a file is in that folder. */
    tare_status (*obtain)(const struct gathering *gathering, const char *name, bool has_weights,
                          tare_error *error);
    void *context;
};

/* Obtains each file that is needed, and gives the path to open. */
tare_status gather(const struct gathering *gathering, struct path *model, tare_error *error);

#endif
