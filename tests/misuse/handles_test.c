/* Handles that are released in any order, or given to the wrong owner. */
#include "support/numbers.h"
#include "tests/keep_plugins.h"
#include "tests/misuse/lookup.h"
#include "tests/models/bark/speaking.h"

#include <tare/chat.h>
#include <tare/embed.h>

TestSuite(handles, .init = keep_plugins, .fini = end_device_test, .timeout = 300);

/* The orders of `count` things are numbered from 0, which is ascending, to count! - 1. */
static uint32_t nth_in_order(uint32_t order, uint32_t count, uint32_t nth) {
    uint32_t taken = 0, chosen = 0;
    for (uint32_t i = 0; i <= nth; order /= count - i++) {
        uint32_t skips = order % (count - i);
        for (chosen = 0; taken >> chosen & 1 || skips--;)
            chosen++;
        taken |= 1U << chosen;
    }
    return chosen;
}

#define RELEASE(index, kind, handle)                                                               \
    case index:                                                                                    \
        tare_##kind##_release(handle);                                                             \
        (handle) = NULL;                                                                           \
        break

enum { GRAPH_HANDLES = 6, GRAPH_ORDERS = 720 };

static void release_graph_in_order(const char *device, uint32_t order) {
    struct lookup lookup = open_lookup(open_device(device, 0), 0);
    for (uint32_t i = 0; i < GRAPH_HANDLES; i++) {
        switch (nth_in_order(order, GRAPH_HANDLES, i)) {
            RELEASE(0, runtime, lookup.runtime);
            RELEASE(1, source, lookup.source);
            RELEASE(2, graph, lookup.graph);
            RELEASE(3, plan, lookup.plan);
            RELEASE(4, program, lookup.program);
            RELEASE(5, session, lookup.session);
        }
        if (lookup.session)
            check_lookup(&lookup);
    }
    cr_assert_eq(watched.live_bytes, 0);
}

/* Only counts of references differ between orders, so other devices get the first and the last. */
DEVICE_TEST(handles, a_graph_s_in_any_order) {
    uint32_t step = strcmp(device, "cpu") == 0 ? 1 : GRAPH_ORDERS - 1;
    for (uint32_t order = 0; order < GRAPH_ORDERS; order += step)
        release_graph_in_order(device, order);
}

struct text {
    tare_runtime *runtime;
    tare_model *model;
    tare_plan *plan;
    tare_tokenizer *tokenizer;
    tare_chat_format *format;
    tare_context *context;
    tare_sequence *sequence;
    tare_chat *chat;
};
enum { TEXT_HANDLES = sizeof(struct text) / sizeof(void *) };

static struct text open_text(void) {
    struct text text = {.runtime = open_device("cpu", 0)};
    OK(tare_model_open(text.runtime, fixture("mistral.gguf"),
                       MODEL(.context_tokens = 32, .batch_tokens = 1), &text.model, &error));
    tare_plan_retain(text.plan = tare_model_plan(text.model));
    tare_tokenizer_retain(text.tokenizer = tare_model_tokenizer(text.model));
    OK(tare_chat_format_create(text.tokenizer,
                               OPTIONS(tare_chat_format_options, .template_text = CHAT_TEMPLATE),
                               &text.format, &error));
    OK(tare_context_open(text.model, &text.context, &error));
    OK(tare_context_add_sequence(text.context, &text.sequence, &error));
    OK(tare_chat_open(text.sequence, text.format, &text.chat, &error));
    return text;
}

static void use_what_is_left(const struct text *text) {
    tare_token *tokens = NULL;
    uint64_t count;
    const tare_message message = {TARE_ROLE_USER, "cat", 3};
    if (text->tokenizer)
        OK(tare_tokenizer_encode(text->tokenizer, "cat", 3, 0, &tokens, &count, &error));
    tare_tokenizer_free_tokens(text->tokenizer, tokens);
    if (text->plan)
        cr_assert_str_eq(tare_plan_ledger(text->plan, 0)->pool, "host");
    if (text->sequence)
        OK(tare_sequence_prompt(text->sequence, "a", 1, NULL, &error));
    if (text->chat)
        OK(tare_chat_prompt(text->chat, &message, NULL, &error));
}

static void release_one(struct text *text, uint32_t index) {
    switch (index) {
        RELEASE(0, runtime, text->runtime);
        RELEASE(1, model, text->model);
        RELEASE(2, plan, text->plan);
        RELEASE(3, tokenizer, text->tokenizer);
        RELEASE(4, chat_format, text->format);
        RELEASE(5, context, text->context);
        RELEASE(6, sequence, text->sequence);
        RELEASE(7, chat, text->chat);
    }
}

/* Forwards and backwards from each, so that each goes first, goes last, and outlives each other. */
Test(handles, a_chat_s_in_any_order) {
    for (uint32_t order = 0; order < 2 * TEXT_HANDLES; order++) {
        struct text text = open_text();
        for (uint32_t i = 0; i < TEXT_HANDLES; i++) {
            release_one(&text, (order < TEXT_HANDLES ? order + i : order - i) % TEXT_HANDLES);
            use_what_is_left(&text);
        }
        cr_assert_eq(watched.live_bytes, 0);
    }
}

Test(handles, of_another_runtime) {
    struct text mine = open_text(), other = open_text();
    tare_chat *chat;
    REFUSED(tare_chat_open(mine.sequence, other.format, &chat, &error), TARE_ERROR_ARGUMENT,
            "tokenizer");
    REFUSED(tare_context_evaluate(mine.context, &(tare_evaluation){.sequence = other.sequence}, 1,
                                  &error),
            TARE_ERROR_ARGUMENT, "another context");
    tare_token *tokens;
    OK(tare_tokenizer_encode(mine.tokenizer, "cat", 3, 0, &tokens, &(uint64_t){0}, &error));
    tare_tokenizer_free_tokens(other.tokenizer, tokens);
    for (uint32_t i = 0; i < TEXT_HANDLES; i++)
        release_one(&mine, i), release_one(&other, i);
}

Test(handles, a_source_of_another_runtime_works_and_keeps_that_runtime) {
    tare_runtime *runtime = open_device("cpu", 0), *other = open_device("cpu", 0);
    struct lookup lookup = {.runtime = runtime};
    OK(tare_source_open(other, test_file("value", &(float){3}, sizeof(float)), &lookup.source,
                        &error));
    tare_runtime_release(other);
    OK(tare_graph_create(runtime, &lookup.graph, &error));
    tare_tensor x = tare_graph_weight(lookup.graph, "x", TARE_TYPE_F32, SHAPE(1), lookup.source, 0);
    x = tare_graph_output(lookup.graph, "y", x);
    OK(tare_plan_create(lookup.graph, NULL, &lookup.plan, &error));
    OK(tare_program_load(lookup.plan, NULL, &lookup.program, &error));
    OK(tare_session_open(lookup.program, &lookup.session, &error));
    OK(tare_session_run(lookup.session, 0, NULL, 0, &error));
    cr_expect_eq(*(float *)tare_session_view(lookup.session, x)->data, 3);
    release_lookup(&lookup);
}

/* A tensor is only a number, so that of another graph is one of this graph's, or none. */
Test(handles, any_number_as_a_tensor_of_a_session) {
    struct lookup lookup = open_lookup(open_device("cpu", 0), 0);
    float row[LOOKUP_WIDTH];
    for (tare_tensor x = 0; x < 2 * lookup.result; x++) {
        bool is_port =
            x == lookup.rows || x == lookup.slots || x == lookup.spans || x == lookup.result;
        cr_expect_eq(tare_session_view(lookup.session, x) != NULL, is_port);
        REFUSED(tare_session_read_state(lookup.session, x, 0, 1, row, &error),
                x == lookup.state ? TARE_OK : TARE_ERROR_ARGUMENT, "not a whole state");
    }
    release_lookup(&lookup);
}

Test(handles, a_model_for_another_task) {
    const char *paths[] = {fixture("mistral.gguf"), fixture("../embed/fixtures/bert.gguf"), QUICK};
    tare_runtime *runtime = open_device("cpu", 0);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        tare_model *model;
        OK(tare_model_open(runtime, paths[i], NULL, &model, &error));
        tare_task task = tare_model_describe(model)->task;
        if (task != TARE_TASK_GENERATE)
            REFUSED(tare_sequence_open(model, &(tare_sequence *){0}, &error), TARE_ERROR_STATE, "");
        if (task != TARE_TASK_EMBED)
            REFUSED(tare_embedder_open(model, NULL, &(tare_embedder *){0}, &error),
                    TARE_ERROR_STATE, "");
        if (task != TARE_TASK_SPEAK) {
            REFUSED(tare_speaker_open(model, &(tare_speaker *){0}, &error), TARE_ERROR_STATE, "");
            REFUSED(tare_speech_plan_stage(model, 0, &(tare_plan *){0}, &error), TARE_ERROR_STATE,
                    "");
            cr_expect(!tare_speech_sample_rate(model) && !tare_speech_voice(model, 0));
        }
        tare_model_release(model);
    }
    tare_runtime_release(runtime);
}
