/* Watching a program's memory from outside it. Every helper ends the test if it fails. */
#ifndef TARE_TESTS_MEMORY_OBSERVE_H
#define TARE_TESTS_MEMORY_OBSERVE_H

#include "tests/cli/spawn.h"
#include "tests/models/harness.h"

#define MIB (INT64_C(1) << 20)

#define MEMORY_SUITE(name) TestSuite(name, .init = sandbox_enter, .fini = end_observing)
void end_observing(void);

/* Skips the test if the device is blas and its plugin was not built. Returns the name. */
const char *device_or_skip(const char *name);
/* The options of a run whose memory must not depend on the machine's cores or cards. */
#define ON(device) "--device", device_or_skip(device), "-t", "2", "--json"
void check_has_nodes(const json_t *result, const char *device);

/* A text that the model reads as exactly so many tokens, if its tokenizer is byte-level and adds
 * `added_count` of its own. The fixtures' adds a start token. */
const char *text_of_tokens(uint32_t token_count, uint32_t added_count);

struct counts {
    unsigned long before_opening, while_running, steps;
};
/* Programs started from now on have counter.c in them. */
void preload_counter(void);
struct counts counts_of(struct outcome outcome);
/* Checks that a program succeeded, took at least so many steps, and got no memory meanwhile. */
const json_t *check_no_allocation(struct outcome outcome, unsigned long least_steps);

/* Checks that a command's peak is at most the host total in its JSON, and within 3% or 8 MiB of it,
 * beside `unread_bytes` of embedding rows. */
const json_t *check_peak(struct outcome outcome, int64_t unread_bytes);

#endif
