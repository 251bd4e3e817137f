/* Files in the cache folder, which can always be made again. A null folder, a missing or damaged
 * file and a refused write are all just a miss. Any number of threads and processes may read and
 * write one name at once: a reader sees some writer's whole file, or none. */
#ifndef TARE_SUPPORT_CACHE_H
#define TARE_SUPPORT_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <tare/base.h>

/* Writes the folder that the environment's variables give; it is empty if there is none, or if it
 * does not fit. */
void cache_find_folder(const char *(*variable)(void *context, const char *name), void *context,
                       char *path, size_t capacity);

/* Adds bytes to a hash that starts from 0. For names and checksums: it is the same in every build,
 * and no defence against forgery. */
uint64_t cache_hash(uint64_t hash, const void *data, uint64_t bytes);

/* What was written under `name`, followed by a zero, for memory_free; or null, as also when it is
 * longer than `max_bytes`. */
void *cache_read(const tare_allocator *allocator, const char *folder, const char *name,
                 uint64_t max_bytes, uint64_t *bytes);

/* Creates the folder if need be. The file is one line with a checksum, then the data. */
bool cache_write(const char *folder, const char *name, const void *data, uint64_t bytes);

#endif
