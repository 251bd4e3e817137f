/* Saved sequences. An input is a byte of choices, and a file without its checksum. Whatever is
 * restored must leave the sequence usable and its neighbour as it was. */
#include "models/generation/identity.h"
#include "support/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CACHE_CHOICE = 3,
    FITS_SIZE = 4, /* the file's body is repeated or cut to the size that its header calls for */
    SPOILS_SUM = 8,
    SHIFTS = 16
};
enum { CONTEXT_TOKENS = 16, MAX_FILE_BYTES = 32 << 10, MAX_LOGITS = 512 };
/* As docs/sequences.md has them. */
enum { COUNTS_OFFSET = 16, HEADER_BYTES = 104 };

static const tare_type CACHE_TYPES[] = {TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_Q8_0};
static const tare_token TOKENS[] = {5, 6, 7};
static tare_model *models[COUNT_OF(CACHE_TYPES)];
static float clean_logits[COUNT_OF(CACHE_TYPES)][MAX_LOGITS];
static int descriptor;
static char path[64];

static size_t logit_count(void) {
    return tare_model_describe(models[0])->logit_count;
}

/* Brings a sequence that has the first of TOKENS to the logits after all of them. */
static const float *finish_tokens(tare_sequence *sequence) {
    uint32_t length = tare_sequence_length(sequence);
    FUZZ_REQUIRE(!tare_sequence_evaluate(sequence, TOKENS + length, COUNT_OF(TOKENS) - length, 1,
                                         &fuzz_error));
    return tare_sequence_logits(sequence, 0);
}

static tare_sequence *open_sequence(size_t cache) {
    tare_sequence *sequence;
    FUZZ_REQUIRE(!tare_sequence_open(models[cache], &sequence, &fuzz_error));
    return sequence;
}

static void set_up(void) {
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        tare_model_options options = {.struct_size = sizeof options,
                                      .context_tokens = CONTEXT_TOKENS,
                                      .sequence_count = 2,
                                      .cache_type = CACHE_TYPES[i]};
        FUZZ_REQUIRE(!tare_model_open(fuzz_runtime, "tests/models/fixtures/llama", &options,
                                      &models[i], &fuzz_error));
        FUZZ_REQUIRE(logit_count() <= MAX_LOGITS);
        tare_sequence *sequence = open_sequence(i);
        memcpy(clean_logits[i], finish_tokens(sequence), logit_count() * sizeof(float));
        tare_sequence_release(sequence);
    }
    descriptor = memfd_create("saved", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
}

/* The fixture's header and tokens and a few of its values, for each type of cache. */
static void seed(void) {
    static const uint32_t row_bytes[] = {256, 128, 68};
    uint8_t input[200];
    size_t bytes;
    uint8_t *file = fuzz_read("tests/models/fixtures/saved/version-1.seq", &bytes);
    memcpy(input + 1, file, sizeof input - 1);
    free(file);
    for (size_t i = 0; i < COUNT_OF(CACHE_TYPES); i++) {
        input[0] = FITS_SIZE | i;
        memcpy(input + 1 + COUNTS_OFFSET - 4, &CACHE_TYPES[i], 4);
        memcpy(input + 1 + COUNTS_OFFSET + 12, &row_bytes[i], 4);
        fuzz_seed(input, sizeof input);
    }
}

static void write_file(uint8_t choices, const uint8_t *data, size_t bytes) {
    static uint8_t file[MAX_FILE_BYTES + sizeof(uint64_t)];
    uint64_t size = bytes;
    memcpy(file, data, bytes);
    if (choices & FITS_SIZE && bytes > HEADER_BYTES) {
        struct {
            uint32_t tokens, cached, caches, row_bytes;
        } counts;
        memcpy(&counts, data + COUNTS_OFFSET, sizeof counts);
        size = min_u64(saturating_add(HEADER_BYTES + UINT64_C(4) * counts.tokens,
                                      saturating_multiply((uint64_t)counts.cached * counts.caches,
                                                          counts.row_bytes)),
                       MAX_FILE_BYTES);
        for (size_t done = bytes; done < size; done += done - HEADER_BYTES)
            memcpy(file + done, file + HEADER_BYTES, min_u64(done - HEADER_BYTES, size - done));
    }
    uint64_t checksum = XXH64(file, size, choices & SPOILS_SUM);
    memcpy(file + size, &checksum, sizeof checksum);
    ssize_t total = (ssize_t)(size + sizeof checksum);
    FUZZ_REQUIRE(!ftruncate(descriptor, total) && pwrite(descriptor, file, total, 0) == total);
}

static void go_on(tare_sequence *sequence, uint8_t choices) {
    tare_reply_options options = {.struct_size = sizeof options,
                                  .flags = choices & SHIFTS ? TARE_REPLY_SHIFT : 0,
                                  .max_tokens = 3};
    const tare_piece *piece;
    if (fuzz_ok(tare_sequence_prompt_tokens(sequence, NULL, 0, &options, &fuzz_error)))
        while (fuzz_ok(tare_sequence_next(sequence, &piece, &fuzz_error)) && piece)
            FUZZ_REQUIRE(piece->token >= TARE_NO_TOKEN && piece->token < (tare_token)logit_count());
}

/* The tolerance is for the rounding of other sizes of batch. */
static void check_clean(tare_sequence *sequence, size_t cache) {
    const float *logits = finish_tokens(sequence);
    for (size_t i = 0; i < logit_count(); i++)
        FUZZ_REQUIRE(fabsf(logits[i] - clean_logits[cache][i]) < 0.05F);
}

static void run(const uint8_t *data, size_t bytes) {
    if (!bytes)
        return;
    size_t cache = (*data & CACHE_CHOICE) % COUNT_OF(models);
    write_file(*data, data + 1, bytes - 1);
    tare_sequence *sequence = open_sequence(cache), *neighbour;
    FUZZ_REQUIRE(!tare_sequence_evaluate(sequence, TOKENS, 1, 0, &fuzz_error));
    FUZZ_REQUIRE(!tare_sequence_copy(sequence, &neighbour, &fuzz_error));
    if (fuzz_ok(tare_sequence_restore(sequence, path, &fuzz_error))) {
        go_on(sequence, *data);
        FUZZ_REQUIRE(!tare_sequence_rewind(sequence, 0, &fuzz_error));
        check_clean(neighbour, cache);
        check_clean(sequence, cache);
    } else {
        FUZZ_REQUIRE(tare_sequence_length(sequence) == 1 &&
                     *tare_sequence_tokens(sequence) == *TOKENS);
    }
    tare_sequence_release(neighbour);
    tare_sequence_release(sequence);
}

const struct fuzzer fuzzer = {seed, set_up, run, .max_input_bytes = 512, .brief_runs = 3000};
