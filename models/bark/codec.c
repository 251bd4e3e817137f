/* Runs the decoder on one chunk. The graph is the same for every chunk: what makes one the start of
 * an utterance is only which steps each layer is told to take as its past. */
#include "models/bark/codec.h"

#include "support/error.h"

#include <inttypes.h>

enum { STEP_OF_ZEROS = INT32_MAX };

static void choose_steps(const struct codec_carry *carry, bool is_start, uint32_t frame_count,
                         int32_t *steps) {
    int32_t count = (int32_t)carry->step_count, end = (int32_t)(frame_count * carry->frame_steps);
    for (int32_t i = 0; i < count; i++) {
        steps[i] = !is_start ? i - count : carry->is_mirrored ? count - i : STEP_OF_ZEROS;
        steps[count + i] = end - count + i;
    }
}

tare_status codec_decode(const struct codec_ports *ports, tare_session *session,
                         struct codec_stream *stream, const struct codec_chunk *chunk,
                         const float **samples, tare_error *error) {
    const tare_view *codes = tare_session_view(session, ports->codes);
    if (chunk->frame_count < 1 || chunk->frame_count > codes->shape[1])
        return fail(error, TARE_ERROR_BOUNDS,
                    "a chunk has %u frames, but the codec was planned for 1 to %" PRId64,
                    chunk->frame_count, codes->shape[1]);
    if (stream->frame_count > 0 && stream->frame_count < ports->opening_frames)
        return fail(error, TARE_ERROR_STATE,
                    "an utterance of several chunks must begin with at least %u frames",
                    ports->opening_frames);
    for (uint64_t book = 0; book < ports->codebook_count; book++) {
        int32_t *row = (int32_t *)((char *)codes->data + book * codes->strides[0]);
        for (uint64_t frame = 0; frame < chunk->frame_count; frame++)
            row[frame] = chunk->codes[book * chunk->codebook_stride + frame * chunk->frame_stride];
    }
    for (uint32_t i = 0; i < ports->carry_count; i++)
        choose_steps(&ports->carries[i], stream->frame_count == 0, chunk->frame_count,
                     tare_session_view(session, ports->carries[i].steps)->data);
    tare_status status =
        tare_session_run(session, ports->stage, chunk->sizes, chunk->size_count, error);
    if (status)
        return status;
    stream->frame_count += chunk->frame_count;
    *samples = tare_session_view(session, ports->samples)->data;
    return TARE_OK;
}
