/* Times the EnCodec decoder on a folder from scripts/make_codec_fixtures.py --published.
 *
 *     tare-bench-codec FOLDER [CHUNK-FRAMES [steps]]
 *
 * It prints the plan's memory, and for each utterance the best of five times and the distance from
 * transformers' waveform. With `steps` it also prints the time of each node of the first chunk. */
#include "models/bark/codec.h"
#include "support/error.h"
#include "support/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CODEBOOKS = 8, REPEATS = 5 };

static tare_error error;

static void check(tare_status status) {
    if (status) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void *read_tensor(const struct checkpoint *checkpoint, const char *name,
                         const tare_tensor_info **tensor) {
    check(checkpoint_use_tensor(checkpoint, name, tensor, &error));
    void *data = malloc((*tensor)->bytes);
    check(tare_source_read((*tensor)->source, (*tensor)->offset, data, (*tensor)->bytes, &error));
    return data;
}

static void print_step(void *context, const tare_step *step) {
    (void)context;
    printf("%8.1f us  %s\n", step->seconds * 1e6, step->name);
}

struct decoder {
    struct codec_settings settings;
    struct codec_ports ports;
    tare_session *session;
    struct codec_chunk chunk; /* the first */
};

/* Returns the seconds that it took, and raises `distance` to that from `expected`. */
static double decode(const struct decoder *decoder, uint32_t frame_count, const float *expected,
                     double *distance) {
    double seconds = 0;
    for (struct codec_stream stream = {0}; stream.frame_count < frame_count;) {
        struct codec_chunk chunk = decoder->chunk;
        chunk.codes += stream.frame_count;
        chunk.frame_count = min_u64(chunk.frame_count, frame_count - stream.frame_count);
        chunk.sizes = &(int64_t){chunk.frame_count};
        const float *samples;
        double start = now();
        check(codec_decode(&decoder->ports, decoder->session, &stream, &chunk, &samples, &error));
        seconds += now() - start;
        for (uint32_t i = 0; i < chunk.frame_count * decoder->settings.frame_samples; i++) {
            double difference = fabsf(samples[i] - *expected++);
            *distance = isnan(difference) ? INFINITY : fmax(*distance, difference);
        }
    }
    return seconds;
}

static void open_decoder(struct decoder *decoder, const struct checkpoint *checkpoint,
                         uint32_t flags) {
    tare_graph *graph;
    tare_plan *plan;
    tare_program *program;
    check(codec_configure(checkpoint, &decoder->settings, &error));
    check(tare_graph_create(checkpoint_runtime(checkpoint), &graph, &error));
    tare_dim frames = tare_graph_symbol(graph, "frames", 1, decoder->chunk.frame_count);
    check(codec_build(checkpoint, &decoder->settings, CODEBOOKS, graph, 0, frames, &decoder->ports,
                      &error));
    tare_plan_options options = {sizeof options, .flags = flags};
    check(tare_plan_create(graph, &options, &plan, &error));
    double start = now();
    check(tare_program_load(plan, NULL, &program, &error));
    check(tare_session_open(program, &decoder->session, &error));
    const tare_ledger *ledger = tare_plan_ledger(plan, 0);
    printf("loaded in %.0f ms; weights %s, state %s, activations %s, workspace %s, staging %s\n",
           (now() - start) * 1e3, size_text(ledger->weights).text, size_text(ledger->state).text,
           size_text(ledger->activations).text, size_text(ledger->workspace).text,
           size_text(ledger->staging).text);
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
}

int main(int count, char **words) {
    if (count < 2) {
        fputs("usage: tare-bench-codec FOLDER [CHUNK-FRAMES [steps]]\n", stderr);
        return 2;
    }
    tare_runtime *runtime;
    struct checkpoint *checkpoint;
    const tare_tensor_info *tensor;
    check(tare_runtime_create(NULL, &runtime, &error));
    check(checkpoint_open(runtime, words[1], CHECKPOINT_FOR_MODEL, &checkpoint, &error));
    int32_t *codes = read_tensor(checkpoint, "codes", &tensor);
    uint32_t chunk_frames = count > 2 ? strtoul(words[2], NULL, 10) : CODEC_CHUNK_FRAMES;
    struct decoder decoder = {.chunk = {codes, tensor->shape[1], 1, chunk_frames, .size_count = 1}};
    open_decoder(&decoder, checkpoint, count > 3 ? TARE_PLAN_TRACED : 0);

    for (uint32_t frame_count = 75; frame_count <= 750; frame_count *= 10) {
        char name[32];
        snprintf(name, sizeof name, "samples.%u", frame_count);
        float *expected = read_tensor(checkpoint, name, &tensor);
        double best = INFINITY, distance = 0;
        for (int i = 0; i < REPEATS; i++)
            best = fmin(best, decode(&decoder, frame_count, expected, &distance));
        printf("%u frames: %.1f ms, %.2g from transformers\n", frame_count, best * 1e3, distance);
        if (count > 3 && frame_count == 750) {
            check(tare_session_trace(decoder.session, print_step, NULL, &error));
            decode(&decoder, min_u64(chunk_frames, frame_count), expected, &distance);
        }
        free(expected);
    }
    free(codes);
    tare_session_release(decoder.session);
    checkpoint_close(checkpoint);
    tare_runtime_release(runtime);
    return 0;
}
