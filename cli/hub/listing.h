/* The names of a repository's files, as the keys of a JSON object. */
#ifndef TARE_CLI_HUB_LISTING_H
#define TARE_CLI_HUB_LISTING_H

#include "cli/hub/repository.h"

#include <jansson.h>

#define VOICE_INDEX "speaker_embeddings_path.json"

/* Of a listing, and of an index of shards or voices. */
enum { MAX_HUB_JSON_BYTES = 16 << 20 };

/* Reads the hub's answer, and sets the repository's commit. Give `*names` to json_decref. */
tare_status listing_parse(const char *text, size_t bytes, struct repository *repository,
                          json_t **names, tare_error *error);
/* Passes over a null name, and one that is not UTF-8. */
void listing_add(json_t *names, const char *name);

/* What the cache knows of a repository's newest commit, which it sets; null if it knows none. */
json_t *listing_recall(struct repository *repository, enum need need);

#endif
