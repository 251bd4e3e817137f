/* Work that another thread cancels at any moment must give the same results when it is taken up
 * again, and so must a reply whose neighbours another thread releases.
 *
 *     test-threads-cancelling PLUGIN */
#include "support/numbers.h"
#include "tests/threads/stage.h"

#include <time.h>

enum { ROUNDS = 12, REPLY_TOKENS = 24 };

static struct stage stage;
static tare_session *session;
static tare_sequence *sequence;
static tare_embedder *embedder;
static tare_speaker *speaker;

static const tare_reply_options reply_options = {sizeof reply_options, TARE_REPLY_IGNORE_END,
                                                 .max_tokens = REPLY_TOKENS};

static tare_status compute(uint64_t *digest) {
    return run_network(&stage, session, digest);
}

static tare_status embed(uint64_t *digest) {
    return embed_texts(embedder, digest);
}

static tare_status speak(uint64_t *digest) {
    return speak_text(speaker, digest);
}

/* After a cancellation it goes on from the tokens and the cache that were left. */
static tare_status generate(uint64_t *digest) {
    static const tare_token prompt[] = {5, 6, 7, 8, 9, 10};
    uint32_t length = tare_sequence_length(sequence), given = min_u64(length, COUNT_OF(prompt));
    tare_reply_options options = reply_options;
    options.max_tokens -= length - given;
    tare_status status = tare_sequence_prompt_tokens(sequence, prompt + given,
                                                     COUNT_OF(prompt) - given, &options, &error);
    if (status)
        return status;
    const tare_piece *piece;
    do
        OK(tare_sequence_next(sequence, &piece, &error));
    while (!piece->stop);
    if (piece->stop == TARE_STOP_CANCELLED)
        return TARE_ERROR_CANCELLED;
    *digest = digest_of(0, tare_sequence_tokens(sequence),
                        tare_sequence_length(sequence) * sizeof(tare_token));
    return tare_sequence_rewind(sequence, 0, &error);
}

static void cancel_session(void) {
    tare_session_cancel(session);
}

static void cancel_embedder(void) {
    tare_embedder_cancel(embedder);
}

static void cancel_speaker(void) {
    tare_speaker_cancel(speaker);
}

static void cancel_sequence(void) {
    tare_sequence_cancel(sequence);
}

static tare_sequence *neighbours[SEQUENCES - 1];

static void release_neighbours(void) {
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        tare_sequence_release(neighbours[i]);
}

struct interruption {
    void (*act)(void);
    int64_t delay_nanoseconds;
};

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *interrupt(void *argument) {
    const struct interruption *interruption = argument;
    int64_t delay = interruption->delay_nanoseconds;
    nanosleep(&(struct timespec){delay / 1000000000, delay % 1000000000}, NULL);
    interruption->act();
    return NULL;
}

struct course {
    uint64_t digest;
    int64_t nanoseconds;
};

/* The first run of anything is slower. */
static struct course undisturbed(tare_status (*work)(uint64_t *)) {
    struct course course;
    OK(work(&course.digest));
    int64_t start = nanoseconds();
    OK(work(&course.digest));
    course.nanoseconds = nanoseconds() - start;
    return course;
}

/* Each cancellation ends exactly one run: the one in progress, or else the next. */
static void check_cancelling(tare_status (*work)(uint64_t *), void (*cancel)(void), int rounds) {
    struct course course = undisturbed(work);
    for (int round = 0; round < rounds; round++) {
        struct interruption interruption = {cancel,
                                            course.nanoseconds * (2 * round + 1) / rounds / 2};
        pthread_t thread = start_thread(interrupt, &interruption);
        uint64_t digest;
        tare_status status = work(&digest);
        pthread_join(thread, NULL);
        if (status == TARE_OK) {
            REQUIRE(digest == course.digest);
            status = work(&digest);
        }
        REQUIRE(status == TARE_ERROR_CANCELLED);
        OK(work(&digest));
        REQUIRE(digest == course.digest);
    }
}

/* Neighbours that wait for their next logits ride in the sequence's batches. */
static void check_releasing(void) {
    struct course course = undisturbed(generate);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
            const tare_piece *piece;
            OK(tare_context_add_sequence(tare_sequence_context(sequence), &neighbours[i], &error));
            OK(tare_sequence_prompt(neighbours[i], prompts[i], TARE_WHOLE_STRING, &reply_options,
                                    &error));
            OK(tare_sequence_next(neighbours[i], &piece, &error));
        }
        struct interruption interruption = {release_neighbours,
                                            course.nanoseconds * round / ROUNDS / 4};
        pthread_t thread = start_thread(interrupt, &interruption);
        uint64_t digest;
        OK(generate(&digest));
        pthread_join(thread, NULL);
        REQUIRE(digest == course.digest);
    }
}

int main(int count, char **words) {
    stage = stage_open(count, words);
    OK(tare_session_open(stage.network, &session, &error));
    OK(tare_sequence_open(stage.writer, &sequence, &error));
    OK(tare_embedder_open(stage.reader, NULL, &embedder, &error));
    if (stage.voice)
        OK(tare_speaker_open(stage.voice, &speaker, &error));
    stage_release(&stage);

    check_cancelling(compute, cancel_session, ROUNDS);
    check_cancelling(generate, cancel_sequence, ROUNDS);
    check_cancelling(embed, cancel_embedder, ROUNDS);
    if (speaker)
        check_cancelling(speak, cancel_speaker, ROUNDS / 3);
    check_releasing();

    tare_session_release(session);
    tare_sequence_release(sequence);
    tare_embedder_release(embedder);
    tare_speaker_release(speaker);
    REQUIRE(live_bytes() == 0);
    return 0;
}
