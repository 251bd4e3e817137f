/* Uses an open sequence in every way, for counter.c to watch, and prints what it did as JSON.
 *
 *     exercise MODEL DEVICE CACHE [FAULT]
 *
 * With a FAULT, it only gets memory in that way, to show that the counter sees it. */
#include "support/numbers.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tare/models.h>
#include <unistd.h>

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

enum { MAX_BATCH = 512, CONTEXT = 640, LOGIT_ROWS = 8, PAGE_BYTES = 4096 };

static tare_error error;
static tare_token tokens[CONTEXT];
static tare_sequence *sequence;
static unsigned shifts, text_bytes;

static void check(tare_status status) {
    if (status) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

/* Each size ends one token deeper than the last, and the largest fills the context. */
static void run_every_batch_size(void) {
    check(tare_sequence_evaluate(sequence, tokens, CONTEXT - MAX_BATCH, 0, &error));
    for (uint32_t size = 1; size <= MAX_BATCH; size++) {
        check(tare_sequence_rewind(sequence, CONTEXT - MAX_BATCH, &error));
        check(tare_sequence_evaluate(sequence, tokens, size, size % LOGIT_ROWS, &error));
    }
}

static void score_a_full_context(void) {
    static float scores[CONTEXT];
    check(tare_sequence_rewind(sequence, 0, &error));
    check(tare_sequence_score(sequence, tokens, CONTEXT, scores, &error));
}

static void reply(const tare_reply_options *options) {
    check(tare_sequence_prompt_tokens(sequence, tokens, 1, options, &error));
    const tare_piece *piece;
    do {
        check(tare_sequence_next(sequence, &piece, &error));
        shifts += piece->dropped_tokens > 0;
        text_bytes += piece->text_bytes;
    } while (!piece->stop);
}

/* Every combination of the five settings, at every depth, and on through some shifts. */
static void reply_in_every_mode(void) {
    static const char *const stops[] = {"a stop that never comes", NULL};
    check(tare_sequence_rewind(sequence, 0, &error));
    for (uint32_t mode = 0; mode < 32; mode++) {
        check(tare_sequence_set_sampling(
            sequence,
            OPTIONS(tare_sampling_options, .temperature = mode & 1 ? 1.5F : 0,
                    .top_k = mode & 2 ? 200 : 0, .top_p = mode & 4 ? 0.9F : 0,
                    .min_p = mode & 8 ? 0.01F : 0, .repetition_penalty = mode & 16 ? 1.2F : 0),
            &error));
        reply(OPTIONS(tare_reply_options, .flags = TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END,
                      .max_tokens = 50, .keep_tokens = 4, .stop_strings = stops));
    }
}

static void *idle(void *unused) {
    return unused;
}

static void commit_fault(const char *name, void *mapping) {
    static void *volatile kept;
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    pthread_t thread;
    void *aligned;
#define FAULT(call, ...)                                                                           \
    if (strcmp(name, #call) == 0)                                                                  \
    kept = (void *)(uintptr_t)call(__VA_ARGS__) /* NOLINT(performance-no-int-to-ptr) */
    FAULT(malloc, 1);
    FAULT(calloc, 1, 1);
    FAULT(realloc, kept, 1);
    FAULT(reallocarray, kept, 1, 1);
    FAULT(memalign, 64, 64);
    FAULT(aligned_alloc, 64, 64);
    FAULT(posix_memalign, &aligned, 64, 64);
    FAULT(valloc, 1);
    FAULT(pvalloc, 1);
    FAULT(mmap, NULL, PAGE_BYTES, PROT_READ, anonymous, -1, 0);
    FAULT(mmap64, NULL, PAGE_BYTES, PROT_READ, anonymous, -1, 0);
    FAULT(mremap, mapping, PAGE_BYTES, 2 * PAGE_BYTES, MREMAP_MAYMOVE);
    FAULT(brk, NULL);
    FAULT(sbrk, PAGE_BYTES);
    FAULT(fopen, "/dev/null", "r");
    FAULT(pthread_create, &thread, NULL, idle, NULL);
    FAULT(tare_sequence_prompt, sequence, "text", 4, NULL, &error);
}

static unsigned count_nodes(const tare_model *model, const char *name) {
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(tare_model_runtime(model), i)); i++)
        if (strcmp(device->name, name) == 0)
            return tare_plan_node_count(tare_model_plan(model), i);
    return 0;
}

int main(int count, char **words) {
    if (count < 4)
        return 2;
    const char *device = words[2], *fault = words[4];
    void *mapping = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tare_runtime *runtime;
    tare_model *model;
    check(tare_runtime_create(OPTIONS(tare_runtime_options, .thread_count = 2, .devices = device),
                              &runtime, &error));
    check(tare_model_open(runtime, words[1],
                          OPTIONS(tare_model_options, .context_tokens = CONTEXT,
                                  .batch_tokens = MAX_BATCH, .logit_rows = LOGIT_ROWS,
                                  .cache_type = tare_type_find(words[3])->type),
                          &model, &error));
    for (uint32_t i = 0; i < COUNT_OF(tokens); i++)
        tokens[i] = (tare_token)(i * 37 % tare_model_describe(model)->logit_count);

    check(tare_sequence_open(model, &sequence, &error));
    if (fault) {
        commit_fault(fault, mapping);
        reply(OPTIONS(tare_reply_options, .max_tokens = 1));
    } else {
        run_every_batch_size();
        score_a_full_context();
        reply_in_every_mode();
    }

    printf("{\"nodes\": {\"%s\": %u}, \"shifts\": %u, \"text_bytes\": %u}\n", device,
           count_nodes(model, device), shifts, text_bytes);
    tare_sequence_release(sequence);
    tare_model_release(model);
    tare_runtime_release(runtime);
    return 0;
}
