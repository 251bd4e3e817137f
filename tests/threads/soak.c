/* A reply of 100,000 tokens, through thousands of shifts, must take no more memory than its start
 * did, and must leave the cache as a fresh evaluation of the last tokens would.
 *
 *     test-threads-soak PLUGIN */
#include "tests/threads/stage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TOKENS = 100000, WARMING_TOKENS = 2000, SLACK_KIB = 64 };

/* Without mapped files, whose pages the system may drop and read again. */
static int64_t resident_kib(void) {
    char text[4096] = {0};
    int file = open("/proc/self/smaps_rollup", O_RDONLY | O_CLOEXEC);
    REQUIRE(read(file, text, sizeof text - 1) > 0);
    close(file);
    const char *line = strstr(text, "Anonymous:");
    REQUIRE(line);
    return strtoll(line + strlen("Anonymous:"), NULL, 10);
}

/* Attention rounds differently for one token than for a batch, which can move an F16 in the cache.
 */
static void check_cache(tare_sequence *sequence) {
    uint32_t length = tare_sequence_length(sequence);
    const tare_token *tokens = tare_sequence_tokens(sequence);
    tare_model *model = tare_sequence_model(sequence);
    tare_sequence *fresh;
    OK(tare_sequence_open(model, &fresh, &error));
    OK(tare_sequence_evaluate(fresh, tokens, length, 1, &error));
    OK(tare_sequence_rewind(sequence, length - 1, &error));
    OK(tare_sequence_evaluate(sequence, tokens + length - 1, 1, 1, &error));
    const float *expected = tare_sequence_logits(fresh, 0),
                *got = tare_sequence_logits(sequence, 0);
    for (uint32_t i = 0; i < tare_model_describe(model)->logit_count; i++)
        REQUIRE(fabsf(got[i] - expected[i]) < 0.01F);
    tare_sequence_release(fresh);
}

int main(int count, char **words) {
    struct stage stage = stage_open(count, words);
    tare_sequence *sequence;
    OK(tare_sequence_open(stage.writer, &sequence, &error));
    stage_release(&stage);
    set_seed(sequence, 1);
    OK(tare_sequence_prompt(sequence, prompts[0], TARE_WHOLE_STRING,
                            OPTIONS(tare_reply_options, .max_tokens = TOKENS,
                                    .flags = TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END),
                            &error));
    uint64_t allocations = allocation_count(), held = tare_sequence_length(sequence), shifts = 0;
    int64_t warm_kib = 0;
    for (uint32_t i = 1; i <= TOKENS; i++) {
        const tare_piece *piece;
        OK(tare_sequence_next(sequence, &piece, &error));
        REQUIRE(piece->stop == (i == TOKENS ? TARE_STOP_LENGTH : TARE_STOP_NONE));
        held = held + 1 - piece->dropped_tokens;
        REQUIRE(held == tare_sequence_length(sequence));
        shifts += piece->dropped_tokens > 0;
        if (i == WARMING_TOKENS)
            warm_kib = resident_kib();
    }
    int64_t growth_kib = resident_kib() - warm_kib;
    printf("%d tokens, %" PRIu64 " shifts, %" PRId64 " KiB more resident than after %d\n", TOKENS,
           shifts, growth_kib, WARMING_TOKENS);
    REQUIRE(shifts >= TOKENS / CONTEXT_TOKENS);
    REQUIRE(growth_kib <= SLACK_KIB);
    REQUIRE(allocation_count() == allocations);
    check_cache(sequence);
    tare_sequence_release(sequence);
    REQUIRE(live_bytes() == 0);
    return 0;
}
