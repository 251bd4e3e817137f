#include "tests/memory/observe.h"

#include "support/numbers.h"
#include "tests/memory/counter.h"

#include <stdio.h>
#include <stdlib.h>

void end_observing(void) {
    sandbox_leave();
    end_test();
}

const char *device_or_skip(const char *name) {
    if (!HAS_BLAS && strcmp(name, "blas") == 0)
        cr_skip_test("the blas plugin was not built");
    return name;
}

void check_has_nodes(const json_t *result, const char *device) {
    cr_expect_gt(integer_at(member(result, "nodes"), device), 0, "%s got no node", device);
}

const char *text_of_tokens(uint32_t token_count, uint32_t added_count) {
    /* No merge in the tests' vocabularies has this character. */
    return memset(test_memory(token_count + 1), '~', token_count - added_count);
}

void preload_counter(void) {
    /* LD_PRELOAD cannot hold a path with a space, which the build folder's may have. */
    setenv("LD_PRELOAD", file_copy(COUNTER_PATH, "./counter.so"), 1);
}

struct counts counts_of(struct outcome outcome) {
    struct counts counts;
    const char *line = strstr(outcome.messages, COUNTER_MARK);
    cr_assert(line && sscanf(line, COUNTER_FORMAT, &counts.before_opening, &counts.while_running,
                             &counts.steps) == 3,
              "no counts in: %s", outcome.messages);
    return counts;
}

const json_t *check_no_allocation(struct outcome outcome, unsigned long least_steps) {
    const json_t *result = result_of(outcome);
    struct counts counts = counts_of(outcome);
    cr_expect_gt(counts.before_opening, 0);
    cr_expect_geq(counts.steps, least_steps, "only %lu steps", counts.steps);
    cr_expect_eq(counts.while_running, 0, "%lu calls while running", counts.while_running);
    return result;
}

const json_t *check_peak(struct outcome outcome, int64_t unread_bytes) {
    const json_t *result = result_of(outcome);
    int64_t total = host_bytes(result, "total"), peak = (int64_t)outcome.peak_bytes;
    int64_t tolerance = (int64_t)max_u64(total * 3 / 100, 8 * MIB);
    const char *figures =
        text_of("a peak of %.2f MiB, with %.2f planned, of which %.2f unread", (double)peak / MIB,
                (double)total / MIB, (double)unread_bytes / MIB);
    cr_log_info("%s", figures);
    cr_expect_leq(peak, total, "%s", figures);
    cr_expect_geq(peak, total - unread_bytes - tolerance, "%s", figures);
    return result;
}
