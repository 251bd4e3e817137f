/* A decoder alone in a graph, on the folders of scripts/make_codec_fixtures.py. */
#ifndef TARE_TESTS_CODEC_RIG_H
#define TARE_TESTS_CODEC_RIG_H

#include "models/bark/codec.h"
#include "tests/common.h"

enum { CODEBOOKS = 8, FIXTURE_FRAMES = 45 };

struct rig {
    struct checkpoint *checkpoint;
    struct codec_settings settings;
    struct codec_ports ports;
    tare_plan *plan;
    tare_session *session;
};

const char *codec_fixture(const char *name);
/* Close the rig whether this fails or not. */
tare_status rig_open(struct rig *rig, tare_runtime *runtime, const char *path,
                     int64_t chunk_frames);
void rig_close(struct rig *rig);
/* A tensor of the folder. */
void *rig_read(const struct rig *rig, const char *name);
/* Decodes frames of the folder's codes, from where the stream is. */
tare_status rig_decode(const struct rig *rig, struct codec_stream *stream, uint32_t frame_count,
                       const float **samples);
/* Compares utterances of each length, cut in several ways, with transformers and with each other.
 * The rig takes chunks of FIXTURE_FRAMES. */
void rig_check_utterances(const struct rig *rig);

#endif
