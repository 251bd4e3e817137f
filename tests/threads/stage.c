#include "tests/threads/stage.h"

#include "support/numbers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The width gives every thread a share of each product. */
enum { SKIPPED = 77, WORKERS = 3, NETWORK_WIDTH = 256, MAX_EMBEDDING_WIDTH = 256 };

_Thread_local tare_error error;

const char *const prompts[SEQUENCES] = {"Once upon a time", "The tare of a crate", "1, 2, 3,"};

void give_up(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: not so: %s\nThe thread's last error: %s\n", file, line, condition,
            error.message);
    _exit(1);
}

pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

uint64_t digest_of(uint64_t digest, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        digest = (digest + 1 + ((const unsigned char *)data)[i]) * UINT64_C(0x9E3779B97F4A7C15);
    return digest;
}

/* Their accesses are relaxed, since any order between threads would hide races from the sanitizer.
 */
static _Atomic uint64_t calls, live;

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&live, bytes, memory_order_relaxed);
    void *memory = NULL;
    REQUIRE(posix_memalign(&memory, max_u64(alignment, sizeof memory), bytes) == 0);
    return memory;
}

static void release(void *context, void *memory, uint64_t bytes) {
    (void)context;
    atomic_fetch_sub_explicit(&live, bytes, memory_order_relaxed);
    free(memory);
}

uint64_t allocation_count(void) {
    return calls;
}

uint64_t live_bytes(void) {
    return live;
}

static tare_runtime *open_runtime(const char *plugin) {
    bool is_vulkan = strcmp(plugin, "vulkan") == 0;
    char plugins[64];
    snprintf(plugins, sizeof plugins, "cpu,%s", plugin);
    tare_runtime *runtime;
    tare_status status = tare_runtime_create(
        OPTIONS(tare_runtime_options, .thread_count = WORKERS, .cache_folder = "",
                .allocator = &(tare_allocator){NULL, allocate, release}, .plugins = plugins,
                .devices = is_vulkan ? "vulkan0" : plugin),
        &runtime, &error);
    if (status == TARE_ERROR_DEVICE && is_vulkan && !getenv("TARE_REQUIRE_VULKAN")) {
        fprintf(stderr, "[SKIP] threads: %s\n", error.message);
        _exit(SKIPPED);
    }
    OK(status);
    return runtime;
}

static void fill(float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(i * 37 % 101) / 500 - 0.1F;
}

static void load_network(struct stage *stage) {
    static float values[NETWORK_WIDTH * NETWORK_WIDTH];
    fill(values, COUNT_OF(values));
    tare_graph *graph;
    OK(tare_graph_create(stage->runtime, &graph, &error));
    tare_tensor weight = tare_graph_constant(graph, "weight", TARE_TYPE_F32, 2,
                                             (tare_dim[]){NETWORK_WIDTH, NETWORK_WIDTH}, values);
    stage->input =
        tare_graph_input(graph, "x", TARE_TYPE_F32, 2, (tare_dim[]){NETWORK_ROWS, NETWORK_WIDTH});
    tare_tensor x = tare_graph_matmul(graph, stage->input, weight);
    x = tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, 1e-5F);
    x = tare_graph_matmul(graph, x, tare_graph_cast(graph, weight, TARE_TYPE_Q4_K));
    stage->output = tare_graph_output(graph, "y", tare_graph_unary(graph, TARE_OP_SOFTMAX, x));
    tare_plan *plan;
    OK(tare_plan_create(graph, OPTIONS(tare_plan_options, .session_count = SEATS), &plan, &error));
    OK(tare_program_load(plan, NULL, &stage->network, &error));
    tare_plan_release(plan);
    tare_graph_release(graph);
}

const char *writer_path(void) {
    return FIXTURES "fixtures/llama.gguf";
}

struct stage stage_open(int count, char **words) {
    REQUIRE(count == 2);
    struct stage stage = {.runtime = open_runtime(words[1])};
    OK(tare_model_open(stage.runtime, writer_path(),
                       OPTIONS(tare_model_options, .session_count = SEATS,
                               .context_tokens = CONTEXT_TOKENS, .batch_tokens = 32,
                               .sequence_count = SEQUENCES, .flags = TARE_MODEL_CHAT),
                       &stage.writer, &error));
    const tare_model_options *seated = OPTIONS(tare_model_options, .session_count = SEATS);
    OK(tare_model_open(stage.runtime, FIXTURES "embed/fixtures/bert", seated, &stage.reader,
                       &error));
    if (strcmp(words[1], "vulkan") != 0)
        OK(tare_model_open(stage.runtime, BARK, seated, &stage.voice, &error));
    OK(tare_chat_format_create(
        tare_model_tokenizer(stage.writer),
        OPTIONS(tare_chat_format_options,
                .template_text = "{% for m in messages %}{{ m.role[0] }}: {{ m.content }}\n"
                                 "{% endfor %}{% if add_generation_prompt %}a: {% endif %}"),
        &stage.format, &error));
    load_network(&stage);
    return stage;
}

void stage_retain(const struct stage *stage) {
    tare_runtime_retain(stage->runtime);
    tare_model_retain(stage->writer);
    tare_model_retain(stage->reader);
    tare_model_retain(stage->voice);
    tare_chat_format_retain(stage->format);
    tare_program_retain(stage->network);
}

void stage_release(const struct stage *stage) {
    tare_runtime_release(stage->runtime);
    tare_model_release(stage->writer);
    tare_model_release(stage->reader);
    tare_model_release(stage->voice);
    tare_chat_format_release(stage->format);
    tare_program_release(stage->network);
}

void set_seed(tare_sequence *sequence, uint64_t seed) {
    OK(tare_sequence_set_sampling(
        sequence, OPTIONS(tare_sampling_options, .temperature = 1, .top_p = 0.95F, .seed = seed),
        &error));
}

tare_status run_network(const struct stage *stage, tare_session *session, uint64_t *digest) {
    size_t count = (size_t)NETWORK_ROWS * NETWORK_WIDTH;
    fill(tare_session_view(session, stage->input)->data, count);
    tare_status status = tare_session_run(session, 0, NULL, 0, &error);
    if (!status)
        *digest =
            digest_of(0, tare_session_view(session, stage->output)->data, count * sizeof(float));
    return status;
}

tare_status embed_texts(tare_embedder *embedder, uint64_t *digest) {
    float vectors[SEQUENCES * MAX_EMBEDDING_WIDTH] = {0};
    REQUIRE(tare_embedder_describe(embedder)->width <= MAX_EMBEDDING_WIDTH);
    tare_status status = tare_embedder_embed(embedder, prompts, NULL, SEQUENCES, vectors, &error);
    *digest = digest_of(0, vectors, sizeof vectors);
    return status;
}

static int32_t hear(void *digest, const tare_audio *audio) {
    uint64_t *sum = digest;
    *sum = digest_of(*sum, audio->samples, audio->sample_count * sizeof(float));
    return 0;
}

tare_status speak_text(tare_speaker *speaker, uint64_t *digest) {
    *digest = 0;
    OK(tare_speaker_set_voice(speaker, NULL, &error));
    OK(tare_speaker_say(speaker, "Hello", TARE_WHOLE_STRING,
                        OPTIONS(tare_speech_options, .seed = 1), &error));
    tare_status status = tare_speaker_stream(speaker, hear, digest, &error);
    REQUIRE(status || *digest);
    return status;
}
