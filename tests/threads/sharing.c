/* Threads that share all that the headers let them must each get the results of a thread alone.
 *
 *     test-threads-sharing PLUGIN */
#include "support/numbers.h"
#include "tests/threads/stage.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REPLY_TOKENS = 40, TURNS = 4 };

static uint64_t add_piece(uint64_t digest, const tare_piece *piece) {
    digest = digest_of(digest, &piece->token, sizeof piece->token);
    digest = digest_of(digest, &piece->log_probability, sizeof piece->log_probability);
    return digest_of(digest, piece->text, piece->text_bytes);
}

static const tare_reply_options reply_options = {sizeof reply_options,
                                                 TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END,
                                                 REPLY_TOKENS, .choice_count = 1};

/* Takes pieces of the sequences in turn, which computes them in one batch. */
static uint64_t reply(tare_sequence **sequences, uint32_t count) {
    uint64_t digest = 0;
    for (uint32_t i = 0; i < count; i++) {
        set_seed(sequences[i], i);
        OK(tare_sequence_prompt(sequences[i], prompts[i], TARE_WHOLE_STRING, &reply_options,
                                &error));
    }
    for (uint32_t i = 0; i < REPLY_TOKENS * count; i++) {
        const tare_piece *piece;
        OK(tare_sequence_next(sequences[i % count], &piece, &error));
        digest = add_piece(digest, piece);
    }
    for (uint32_t i = 0; i < count; i++)
        tare_sequence_release(sequences[i]);
    return digest;
}

/* Keeps a load going until the other threads have come to the model too. */
static int32_t linger(void *context, uint64_t done, uint64_t total) {
    (void)context;
    if (done == total)
        usleep(50000);
    return 0;
}

static uint64_t generate_together(const struct stage *stage) {
    OK(tare_model_load(stage->writer, OPTIONS(tare_load_options, .progress = linger), &error));
    tare_sequence *sequences[SEQUENCES];
    OK(tare_sequence_open(stage->writer, &sequences[0], &error));
    for (uint32_t i = 1; i < SEQUENCES; i++)
        OK(tare_sequence_copy(sequences[0], &sequences[i], &error));
    return reply(sequences, SEQUENCES);
}

static uint64_t save_and_restore(const struct stage *stage) {
    char path[] = "saved-XXXXXX";
    REQUIRE(close(mkstemp(path)) == 0);
    tare_sequence *sequence;
    OK(tare_sequence_open(stage->writer, &sequence, &error));
    OK(tare_sequence_evaluate(sequence, (tare_token[]){5, 6, 7, 8}, 4, 0, &error));
    OK(tare_sequence_save(sequence, path, &error));
    OK(tare_sequence_rewind(sequence, 0, &error));
    OK(tare_sequence_restore(sequence, path, &error));
    unlink(path);
    return reply(&sequence, 1);
}

/* It goes on until turns are dropped, which renders the shared format in mid-reply. */
static uint64_t converse(const struct stage *stage) {
    tare_sequence *sequence;
    tare_chat *chat;
    OK(tare_sequence_open(stage->writer, &sequence, &error));
    OK(tare_chat_open(sequence, stage->format, &chat, &error));
    set_seed(sequence, 7);
    tare_sequence_release(sequence);
    tare_reply_options options = reply_options;
    options.max_tokens = 12;
    uint64_t digest = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        tare_message message = {TARE_ROLE_USER, prompts[turn % SEQUENCES], TARE_WHOLE_STRING};
        OK(tare_chat_prompt(chat, &message, &options, &error));
        const tare_piece *piece;
        do {
            OK(tare_chat_next(chat, &piece, &error));
            digest = add_piece(digest, piece);
        } while (!piece->stop);
    }
    REQUIRE(tare_chat_message_count(chat) < 2 * TURNS);
    tare_chat_release(chat);
    return digest;
}

static uint64_t embed(const struct stage *stage) {
    tare_embedder *embedder;
    uint64_t digest;
    OK(tare_embedder_open(stage->reader, NULL, &embedder, &error));
    OK(embed_texts(embedder, &digest));
    tare_embedder_release(embedder);
    return digest;
}

static uint64_t speak(const struct stage *stage) {
    if (!stage->voice)
        return 0;
    tare_speaker *speaker;
    uint64_t digest;
    OK(tare_speaker_open(stage->voice, &speaker, &error));
    OK(speak_text(speaker, &digest));
    tare_speaker_release(speaker);
    return digest;
}

static uint64_t compute(const struct stage *stage) {
    tare_session *session;
    uint64_t digest;
    OK(tare_session_open(stage->network, &session, &error));
    OK(run_network(stage, session, &digest));
    tare_session_release(session);
    return digest;
}

/* Opens, quantises, loads and closes a model on the shared runtime. */
static uint64_t come_and_go(const struct stage *stage) {
    tare_model *model;
    tare_sequence *sequence;
    OK(tare_model_open(stage->runtime, writer_path(),
                       OPTIONS(tare_model_options, .weight_type = TARE_TYPE_Q8_0), &model, &error));
    OK(tare_sequence_open(model, &sequence, &error));
    tare_model_release(model);
    return reply(&sequence, 1);
}

/* Plans the shared model again, and reads its plan, which loading replaces. */
static uint64_t inquire(const struct stage *stage) {
    uint32_t longest;
    OK(tare_model_max_context(stage->writer, &longest, &error));
    uint64_t weight_bytes = 0;
    const tare_ledger *ledger;
    for (uint32_t pool = 0; (ledger = tare_plan_ledger(tare_model_plan(stage->writer), pool));
         pool++) {
        weight_bytes += ledger->weights;
        REQUIRE(tare_runtime_reserved_bytes(stage->runtime, pool) <=
                tare_runtime_pool(stage->runtime, pool)->budget_bytes);
    }
    return digest_of(weight_bytes, &longest, sizeof longest);
}

static const struct job {
    const char *name;
    uint64_t (*run)(const struct stage *);
} jobs[] = {{"replies", generate_together},
            {"saving", save_and_restore},
            {"planning", inquire},
            {"a chat", converse},
            {"embedding", embed},
            {"loading", come_and_go},
            {"speech", speak},
            {"a graph", compute}};

static uint64_t alone[COUNT_OF(jobs)];
static pthread_barrier_t gate;

struct actor {
    const struct stage *stage;
    size_t first_job;
    size_t wrong_count;
    pthread_t thread;
};

static void *act(void *argument) {
    struct actor *actor = argument;
    pthread_barrier_wait(&gate);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        size_t job = (actor->first_job + i) % COUNT_OF(jobs);
        if (jobs[job].run(actor->stage) != alone[job]) {
            fprintf(stderr, "%s gave another result beside other threads\n", jobs[job].name);
            actor->wrong_count++;
        }
    }
    stage_release(actor->stage);
    return NULL;
}

int main(int count, char **words) {
    struct stage stage = stage_open(count, words);
    for (size_t job = 0; job < COUNT_OF(jobs); job++)
        alone[job] = jobs[job].run(&stage);
    stage_release(&stage);

    /* The actors go in pairs, so that two race for each first use of the new handles, and pairs are
     * at different jobs. Whichever ends last destroys everything. */
    stage = stage_open(count, words);
    struct actor actors[SEATS];
    pthread_barrier_init(&gate, NULL, SEATS);
    for (size_t i = 0; i < SEATS; i++) {
        stage_retain(&stage);
        actors[i] = (struct actor){.stage = &stage, .first_job = i / 2 * 2};
        actors[i].thread = start_thread(act, &actors[i]);
    }
    stage_release(&stage);
    for (size_t i = 0; i < SEATS; i++) {
        pthread_join(actors[i].thread, NULL);
        REQUIRE(actors[i].wrong_count == 0);
    }
    REQUIRE(live_bytes() == 0);
    return 0;
}
