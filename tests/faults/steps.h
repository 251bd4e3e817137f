/* What applications do with tare, in steps that can be tried again after a failure. */
#ifndef TARE_TESTS_FAULTS_STEPS_H
#define TARE_TESTS_FAULTS_STEPS_H

#include "tests/models/harness.h"

#include <tare/chat.h>
#include <tare/embed.h>
#include <tare/speech.h>

/* The folder, below the test's, for saved sequences and caches. */
#define WRITTEN "written"

enum { MAX_STEPS = 10 };

struct objects {
    tare_runtime *runtime;
    tare_model *model;
    tare_sequence *sequence;
    tare_chat *chat;
    tare_embedder *embedder;
    tare_speaker *speaker;
    uint64_t result; /* a hash of what the last step gave */
};
void release_objects(struct objects *objects);

struct life;
typedef tare_status step_function(const struct life *life, struct objects *objects);

struct life {
    /* Defaults: the CPU, two threads, and the watched allocator behind the injector. */
    tare_runtime_options runtime;
    bool has_default_allocator;
    const char *path;
    const tare_model_options *options;
    const char *file; /* to save in, or the voice */
    step_function *steps[MAX_STEPS];
};

step_function start_runtime, calibrate;
step_function read_model, plan_again, load_model;
step_function add_sequence, reply, score, save, restore;
step_function add_chat, converse;
step_function add_embedder, embed;
step_function add_speaker, set_voice, say;

#define LOADING start_runtime, read_model, load_model
#define TEXT_STEPS LOADING, add_sequence, reply

#endif
