/* The EnCodec decoder of a Bark folder, as one stage of a graph: codes in, waveform out. An
 * utterance is decoded in chunks of frames, and gives the same samples however it is cut. */
#ifndef TARE_MODELS_BARK_CODEC_H
#define TARE_MODELS_BARK_CODEC_H

#include "models/formats/checkpoint.h"

enum {
    /* A good bound for a chunk: longer ones take more memory and are hardly faster. */
    CODEC_CHUNK_FRAMES = 32,
    CODEC_MAX_RATIOS = 6,
    CODEC_MAX_BLOCKS = 4,
    CODEC_MAX_LSTM_LAYERS = 4,
    CODEC_MAX_CARRIES = 2 + CODEC_MAX_LSTM_LAYERS + CODEC_MAX_RATIOS * (1 + CODEC_MAX_BLOCKS)
};

struct codec_settings {
    uint32_t sample_rate;
    uint32_t frame_samples;
    uint32_t codebook_size;
    /* Padding mirrors the start of an utterance, so its first chunk holds at least this many frames
     * or is its only one. It is at most CODEC_CHUNK_FRAMES, and 7 as published. */
    uint32_t opening_frames;

    uint32_t code_width;
    uint32_t filters;
    uint32_t ratio_count;
    uint32_t ratios[CODEC_MAX_RATIOS];
    uint32_t block_count; /* residual blocks after each upsampling */
    uint32_t lstm_layers;
    uint32_t first_taps;
    uint32_t last_taps;
    uint32_t block_taps;
    uint32_t dilation_growth;
    uint32_t compression;
    bool has_shortcut;
    bool is_mirrored; /* or else padded with zeros */
};

/* The last steps of a signal, which the next chunk needs. */
struct codec_carry {
    uint32_t step_count;
    uint32_t frame_steps;
    bool is_mirrored;
    tare_tensor steps; /* an input: which steps come before the chunk, and then which to keep */
};

/* What is left of building, for running the stage. */
struct codec_ports {
    uint32_t stage;
    uint32_t codebook_count;
    uint32_t opening_frames;
    tare_tensor codes;
    tare_tensor samples;
    uint32_t carry_count;
    struct codec_carry carries[CODEC_MAX_CARRIES];
    uint64_t parameter_count;
    uint64_t weight_bytes; /* in the files */
};

/* Where one session is in an utterance. Zero it to begin the next one. */
struct codec_stream {
    uint64_t frame_count;
};

struct codec_chunk {
    /* Code `c` of frame `f` is codes[c * codebook_stride + f * frame_stride]. */
    const int32_t *codes;
    uint32_t codebook_stride;
    uint32_t frame_stride;
    uint32_t frame_count;
    /* As for tare_session_run, with `frame_count` for the stage's symbol. */
    const int64_t *sizes;
    uint32_t size_count;
};

/* Reads `codec_config`. */
tare_status codec_configure(const struct checkpoint *checkpoint, struct codec_settings *settings,
                            tare_error *error);

/* Builds the decoder of the first `codebook_count` codebooks in the graph's current stage, which is
 * number `stage`. `frames` is a symbol, which bounds a chunk. */
tare_status codec_build(const struct checkpoint *checkpoint, const struct codec_settings *settings,
                        uint32_t codebook_count, tare_graph *graph, uint32_t stage, tare_dim frames,
                        struct codec_ports *ports, tare_error *error);

/* Gives frame_count * frame_samples samples, which last until the session's next run. After an
 * error other than TARE_ERROR_BOUNDS the utterance cannot go on. */
tare_status codec_decode(const struct codec_ports *ports, tare_session *session,
                         struct codec_stream *stream, const struct codec_chunk *chunk,
                         const float **samples, tare_error *error);

#endif
