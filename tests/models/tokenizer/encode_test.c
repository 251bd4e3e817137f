/* What holds for any text. */
#include "models/tokenizer/tokenizer.h"
#include "tests/models/tokenizer/encoding.h"

#include <pthread.h>

TestSuite(encode, .init = begin_files, .fini = end_files);

/* The tokens' bytes must be the text again, after the space that may be put first. */
static void expect_round_trip(const tare_tokenizer *tokenizer, const char *text, size_t bytes) {
    tare_token *tokens;
    uint64_t count;
    SUCCEEDS(tare_tokenizer_encode(tokenizer, text, bytes, 0, &tokens, &count, &test.error));
    size_t offset = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t length;
        const char *piece = tare_tokenizer_bytes(tokenizer, tokens[i], &length);
        uint32_t dropped = i == 0 && tokenizer_drops_leading_space(tokenizer);
        CHECK(length <= tare_tokenizer_describe(tokenizer)->max_token_bytes && !piece[length]);
        CHECK(!tare_tokenizer_is_control(tokenizer, tokens[i]));
        CHECK(offset + length - dropped <= bytes &&
                  memcmp(text + offset, piece + dropped, length - dropped) == 0,
              "at byte %zu", offset);
        offset += length - dropped;
    }
    CHECK(offset == bytes);
    tare_tokenizer_free_tokens(tokenizer, tokens);
}

/* Fills all but a few of `room` bytes with seeded choices among `parts`. */
static size_t mix(char *text, size_t room, const char *const *parts, size_t count, unsigned seed) {
    char *end = text;
    while (end + 16 < text + room)
        end = stpcpy(end, parts[(size_t)rand_r(&seed) % count]);
    return (size_t)(end - text);
}

static const char *const PARTS[] = {
    "the",      " ",          "a",   "box",  "\r\n", "12",           "'s",
    "\t",       "<|im_end|>", "<s>", "\x7F", "-",    "\xE5\xA4\xA9", "\xF0\x9F\x98\x80",
    "\xCC\x81", "    ",
};

Test(encode, loses_nothing_of_any_text) {
    static const char *const paths[] = {FIXTURE("gpt-2"), FIXTURE("llama-bpe/tokenizer.gguf"),
                                        FIXTURE("pieces/tokenizer.gguf"), FIXTURE("llama-legacy")};
    static char text[1 << 17];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        tare_tokenizer *tokenizer = opened(paths[i]);
        for (unsigned seed = 0; seed < 100; seed++)
            expect_round_trip(tokenizer, text, mix(text, 16 + seed, PARTS, COUNT_OF(PARTS), seed));
        expect_round_trip(tokenizer, text, mix(text, sizeof text, PARTS, COUNT_OF(PARTS), 0));
        tare_tokenizer_release(tokenizer);
    }
}

Test(encode, takes_a_megabyte_as_one_word) {
    static char text[1 << 20];
    static const char *const paths[] = {FIXTURE("qwen2"), FIXTURE("pieces")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        tare_tokenizer *tokenizer = opened(paths[i]);
        for (size_t part = 0; part < 2; part++)
            expect_round_trip(tokenizer, text, mix(text, sizeof text, PARTS + part, 1, 0));
        tare_tokenizer_release(tokenizer);
    }
}

struct job {
    const tare_tokenizer *tokenizer;
    char text[1 << 15];
    tare_token *tokens;
    uint64_t count;
};

static void *run_job(void *context) {
    struct job *job = context;
    tare_tokenizer_encode(job->tokenizer, job->text, TARE_WHOLE_STRING, ALL_FLAGS, &job->tokens,
                          &job->count, NULL);
    return NULL;
}

Test(encode, gives_threads_what_each_gets_alone) {
    static struct job jobs[4];
    pthread_t threads[COUNT_OF(jobs)];
    tare_tokenizer *tokenizer = opened(FIXTURE("added"));
    for (unsigned i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i].tokenizer = tokenizer;
        mix(jobs[i].text, sizeof jobs[i].text, PARTS, COUNT_OF(PARTS), i);
        CHECK(pthread_create(&threads[i], NULL, run_job, &jobs[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        pthread_join(threads[i], NULL);
    for (struct job *job = jobs; job < jobs + COUNT_OF(jobs); job++) {
        tare_token *together = job->tokens;
        uint64_t count = job->count;
        run_job(job);
        CHECK(count > 0 && count == job->count &&
              memcmp(together, job->tokens, count * sizeof *together) == 0);
        tare_tokenizer_free_tokens(tokenizer, together);
        tare_tokenizer_free_tokens(tokenizer, job->tokens);
    }
    tare_tokenizer_release(tokenizer);
}

Test(encode, adds_exactly_one_start_token) {
    tare_tokenizer *tokenizer = opened(FIXTURE("pieces/tokenizer.gguf"));
    cr_assert(same_ids(encoded(tokenizer, NULL, 0, ALL_FLAGS), IDS(1)));
    cr_assert(same_ids(encoded(tokenizer, "<s></s>", 7, ALL_FLAGS), IDS(1, 2)));
    cr_assert(same_ids(encoded(tokenizer, "<s><s>", 6, TARE_ENCODE_PARSE_CONTROL), IDS(1, 1)));
    tare_tokenizer_release(tokenizer);
}

Test(encode, refuses_bad_arguments) {
    static const char *const texts[] = {"caf\xE9 au",          "caf\xC3",
                                        "caf\xC0\x80",         "caf\xED\xA0\x80",
                                        "caf\xF4\x90\x80\x80", "caf\x80"};
    tare_tokenizer *tokenizer = opened(FIXTURE("gpt-2"));
    tare_error *error = &test.error;
    tare_token *tokens;
    uint64_t count;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        FAILS(tare_tokenizer_encode(tokenizer, texts[i], TARE_WHOLE_STRING, 0, &tokens, &count,
                                    error),
              TARE_ERROR_ARGUMENT, "at offset 3");
        CHECK(strstr(error->message, "not UTF-8") && !tokens && count == 0);
    }
    FAILS(tare_tokenizer_encode(tokenizer, NULL, 1, 0, &tokens, &count, error), TARE_ERROR_ARGUMENT,
          "text is null");
    FAILS(tare_tokenizer_encode(tokenizer, "", 0, 4, &tokens, &count, error), TARE_ERROR_ARGUMENT,
          "unknown flags");
    FAILS(tare_tokenizer_encode(tokenizer, "", UINT64_C(1) << 31, 0, &tokens, &count, error),
          TARE_ERROR_BOUNDS, "the limit for one encoding");
    tare_token past = (tare_token)tare_tokenizer_describe(tokenizer)->token_count;
    cr_assert(tare_tokenizer_bytes(tokenizer, past - 1, NULL));
    cr_assert(!tare_tokenizer_bytes(tokenizer, past, NULL) &&
              !tare_tokenizer_bytes(tokenizer, -1, NULL));
    cr_assert(!tare_tokenizer_is_control(tokenizer, past));
    tare_tokenizer_release(tokenizer);
    FAILS(tare_tokenizer_open(test.runtime, NULL, &tokenizer, error), TARE_ERROR_ARGUMENT, "path");
}

Test(encode, works_without_a_runtime_until_the_last_release) {
    tare_tokenizer *tokenizer;
    SUCCEEDS(tare_tokenizer_open(NULL, FIXTURE("qwen2/tokenizer.json"), &tokenizer, &test.error));
    tare_tokenizer_retain(tokenizer);
    tare_tokenizer_release(tokenizer);
    expect_round_trip(tokenizer, "the box", 7);
    tare_tokenizer_release(tokenizer);
}
