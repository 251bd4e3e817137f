#include "tests/models/codec/rig.h"

#include "support/numbers.h"

/* Samples are of the order of 1. */
#define TOLERANCE 2e-5

const char *codec_fixture(const char *name) {
    return test_text("%s/tests/models/codec/fixtures/%s", TARE_SOURCE_DIR, name);
}

tare_status rig_open(struct rig *rig, tare_runtime *runtime, const char *path,
                     int64_t chunk_frames) {
    *rig = (struct rig){0};
    tare_graph *graph = NULL;
    tare_program *program = NULL;
    tare_status status =
        checkpoint_open(runtime, path, CHECKPOINT_FOR_MODEL, &rig->checkpoint, &error);
    if (!status)
        status = codec_configure(rig->checkpoint, &rig->settings, &error);
    if (!status)
        status = tare_graph_create(runtime, &graph, &error);
    if (!status)
        status =
            codec_build(rig->checkpoint, &rig->settings, CODEBOOKS, graph, 0,
                        tare_graph_symbol(graph, "frames", 1, chunk_frames), &rig->ports, &error);
    if (!status)
        status = tare_plan_create(graph, NULL, &rig->plan, &error);
    if (!status)
        status = tare_program_load(rig->plan, NULL, &program, &error);
    if (!status)
        status = tare_session_open(program, &rig->session, &error);
    tare_program_release(program);
    tare_graph_release(graph);
    return status;
}

void rig_close(struct rig *rig) {
    tare_session_release(rig->session);
    tare_plan_release(rig->plan);
    checkpoint_close(rig->checkpoint);
}

void *rig_read(const struct rig *rig, const char *name) {
    const tare_tensor_info *tensor;
    OK(checkpoint_use_tensor(rig->checkpoint, name, &tensor, &error));
    void *data = test_memory(tensor->bytes);
    OK(tare_source_read(tensor->source, tensor->offset, data, tensor->bytes, &error));
    return data;
}

tare_status rig_decode(const struct rig *rig, struct codec_stream *stream, uint32_t frame_count,
                       const float **samples) {
    struct codec_chunk chunk = {.codes = (int32_t *)rig_read(rig, "codes") + stream->frame_count,
                                .codebook_stride = FIXTURE_FRAMES,
                                .frame_stride = 1,
                                .frame_count = frame_count,
                                .sizes = &(int64_t){frame_count},
                                .size_count = 1};
    return codec_decode(&rig->ports, rig->session, stream, &chunk, samples, &error);
}

static float *decode(const struct rig *rig, uint32_t frame_count, uint32_t first_chunk,
                     uint32_t later_chunks) {
    size_t frame_bytes = rig->settings.frame_samples * sizeof(float);
    char *whole = test_memory(frame_count * frame_bytes);
    for (struct codec_stream stream = {0}; stream.frame_count < frame_count;) {
        uint64_t done = stream.frame_count;
        uint32_t count = min_u64(done ? later_chunks : first_chunk, frame_count - done);
        const float *samples;
        OK(rig_decode(rig, &stream, count, &samples));
        memcpy(whole + done * frame_bytes, samples, count * frame_bytes);
    }
    return (float *)whole;
}

void rig_check_utterances(const struct rig *rig) {
    /* The longest is first, so that the others begin on what it has left in the state. */
    static const uint32_t lengths[] = {FIXTURE_FRAMES, 1, 2, 3, 6, 7};
    const uint32_t opening = rig->settings.opening_frames;
    const uint32_t cuts[][2] = {{opening, 13}, {16, 17}, {41, 1}};
    double worst = 0;
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        size_t count = (size_t)lengths[i] * rig->settings.frame_samples;
        const float *whole = decode(rig, lengths[i], FIXTURE_FRAMES, 0);
        double difference =
            largest_difference(whole, rig_read(rig, test_text("samples.%u", lengths[i])), count);
        cr_expect_leq(difference, TOLERANCE, "%u frames are off by %g", lengths[i], difference);
        worst = difference > worst ? difference : worst;
        for (size_t j = 0; j < COUNT_OF(cuts) && cuts[j][0] < lengths[i]; j++)
            cr_expect_eq(
                largest_difference(whole, decode(rig, lengths[i], cuts[j][0], cuts[j][1]), count),
                0, "%u frames differ in chunks of %u, then %u", lengths[i], cuts[j][0], cuts[j][1]);
    }
    cr_log_info("%s: %.2g from transformers", checkpoint_path(rig->checkpoint), worst);
}
