/* Each struct of options, as older and newer programs pass it. */
#include "tests/models/harness.h"

#include <tare/chat.h>
#include <tare/embed.h>
#include <tare/speech.h>

TestSuite(sizes, .fini = end_test);

enum { NEWER_BYTES = 16 };

/* Makes a call with the options, and releases what that makes. */
typedef tare_status use_function(void *object, const void *options);

/* `known` has the values that the call cannot do without, in its first `older_bytes`. */
static void check_sizes(use_function *use, void *object, const void *known, size_t older_bytes) {
    uint32_t bytes = *(const uint32_t *)known;
    uint32_t *size = test_memory(bytes + NEWER_BYTES);
    char *options = memcpy(size, known, bytes);

    *size = bytes + NEWER_BYTES;
    OK(use(object, options));
    options[*size - 1] = 1;
    REFUSED(use(object, options), TARE_ERROR_UNSUPPORTED, "this version of tare");
    *size = 0;
    REFUSED(use(object, options), TARE_ERROR_ARGUMENT, "struct_size");

    /* An older program has other data where the later members would be. */
    memset(options + older_bytes, 0xAB, bytes - older_bytes);
    *size = older_bytes;
    OK(use(object, options));
}

#define CHECK_SIZES(use, object, type) check_sizes(use, object, OPTIONS(type), sizeof(uint32_t))

/* Defines use_`function`, for one that makes a `type`. */
#define MAKER(function, type)                                                                      \
    static tare_status use_##function(void *object, const void *options) {                         \
        type *made = NULL; /* NOLINT(bugprone-macro-parentheses) */                                \
        tare_status status = tare_##function(object, options, &made, &error);                      \
        type##_release(made);                                                                      \
        return status;                                                                             \
    }
MAKER(plan_create, tare_plan)
MAKER(program_load, tare_program)
MAKER(chat_format_create, tare_chat_format)
MAKER(embedder_open, tare_embedder)

static tare_status use_runtime(void *unused, const void *options) {
    (void)unused;
    tare_runtime *runtime = NULL;
    tare_status status = tare_runtime_create(options, &runtime, &error);
    tare_runtime_release(runtime);
    return status;
}

static tare_status use_costs(void *unused, const void *costs) {
    return use_runtime(unused,
                       OPTIONS(tare_runtime_options, .costs = (const tare_costs *[]){costs, NULL}));
}

Test(sizes, of_a_runtime) {
    CHECK_SIZES(use_runtime, NULL, tare_runtime_options);
    check_sizes(use_costs, NULL, OPTIONS(tare_costs, .device = "cpu"),
                offsetof(tare_costs, launch_seconds));
}

static tare_status use_operator(tare_runtime *runtime, const void *options, bool is_attention) {
    tare_graph *graph;
    OK(tare_graph_create(runtime, &graph, &error));
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(2, 1, 32));
    if (is_attention)
        tare_graph_attention(graph, x, x, x, options);
    else
        tare_graph_convolve(graph, x, x, options);
    tare_status status = tare_graph_status(graph, &error);
    tare_graph_release(graph);
    return status;
}

static tare_status use_attention(void *runtime, const void *options) {
    return use_operator(runtime, options, true);
}

static tare_status use_convolution(void *runtime, const void *options) {
    return use_operator(runtime, options, false);
}

Test(sizes, of_graphs_plans_and_programs) {
    tare_runtime *runtime = open_runtime(0);
    CHECK_SIZES(use_attention, runtime, tare_attention_options);
    CHECK_SIZES(use_convolution, runtime, tare_convolution_options);
    tare_graph *graph;
    tare_plan *plan;
    OK(tare_graph_create(runtime, &graph, &error));
    CHECK_SIZES(use_plan_create, graph, tare_plan_options);
    OK(tare_plan_create(graph, NULL, &plan, &error));
    CHECK_SIZES(use_program_load, plan, tare_load_options);
    tare_plan_release(plan);
    tare_graph_release(graph);
    tare_runtime_release(runtime);
}

static tare_status use_model(void *unused, const void *options) {
    (void)unused;
    tare_model *model = NULL;
    tare_status status = try_model(fixture("llama.gguf"), 0, options, &model);
    tare_model_release(model);
    return status;
}

static tare_status use_sampling(void *sequence, const void *options) {
    return tare_sequence_set_sampling(sequence, options, &error);
}

static tare_status use_reply(void *sequence, const void *options) {
    return tare_sequence_prompt(sequence, "a", 1, options, &error);
}

Test(sizes, of_generation_and_chat) {
    CHECK_SIZES(use_model, NULL, tare_model_options);
    tare_sequence *sequence = open_sequence(fixture("llama.gguf"), NULL);
    CHECK_SIZES(use_sampling, sequence, tare_sampling_options);
    CHECK_SIZES(use_reply, sequence, tare_reply_options);
    const char *jinja = "{% for m in messages %}{{ m.content }}{% endfor %}";
    check_sizes(use_chat_format_create, tare_model_tokenizer(tare_sequence_model(sequence)),
                OPTIONS(tare_chat_format_options, .template_text = jinja),
                offsetof(tare_chat_format_options, variables));
    tare_sequence_release(sequence);
}

Test(sizes, of_embeddings) {
    tare_model *model = open_model(fixture("llama.gguf"), 0, MODEL(.task = TARE_TASK_EMBED));
    CHECK_SIZES(use_embedder_open, model, tare_embedder_options);
    tare_model_release(model);
}

static tare_status use_speech(void *speaker, const void *options) {
    return tare_speaker_say(speaker, "a", 1, options, &error);
}

Test(sizes, of_speech) {
    tare_model *model = open_model(TARE_SOURCE_DIR "/tests/models/bark/fixtures/tiny", 0, NULL);
    tare_speaker *speaker;
    OK(tare_speaker_open(model, &speaker, &error));
    CHECK_SIZES(use_speech, speaker, tare_speech_options);
    tare_speaker_release(speaker);
    tare_model_release(model);
}
