/* A model: a checkpoint, what it describes, and the plan chosen for it. Only `program` changes
 * after it has opened. */
#ifndef TARE_MODELS_MODEL_H
#define TARE_MODELS_MODEL_H

#include "models/bark/stages.h"
#include "models/families/network.h"
#include "support/error.h"
#include "support/handle.h"
#include "support/memory.h"

#include <pthread.h>

/* A plan for one choice of sizes. */
struct candidate {
    struct network_sizes sizes;
    struct network_ports ports;
    struct stage_ports stages; /* of a model that speaks */
    tare_plan *plan;
};

/* What differs between the tasks. */
struct model_kind {
    /* Fills in `architecture` and `own`, and may refuse or settle options. `tokenizer` is there. */
    tare_status (*read)(tare_model *model, tare_error *error);
    /* Makes the graph for the candidate's sizes, and fills in its ports. */
    tare_status (*build)(const tare_model *model, struct candidate *candidate, tare_graph **graph,
                         tare_error *error);
    /* What is allocated beside each session. */
    uint64_t (*session_bytes)(const tare_model *model, const struct candidate *candidate);
};

extern const struct model_kind generating_kind, embedding_kind, speaking_kind;

struct tare_model {
    struct references references;
    tare_runtime *runtime;
    struct checkpoint *checkpoint;
    tare_tokenizer *tokenizer; /* null if the checkpoint has none */
    tare_tokenizer_info vocabulary;
    struct architecture architecture;
    tare_model_options options; /* sizes that were left to tare are still 0 */
    const struct model_kind *kind;
    /* The kind may set these two while it reads. */
    bool takes_whole_texts;        /* a batch holds at least the context, and may hold several */
    uint32_t usual_context_tokens; /* in place of the architecture's, as the default */
    const void *own;               /* the kind's settings */
    struct region region;          /* holds those, and what options.pins points to */
    struct candidate chosen;
    tare_model_info info;
    pthread_mutex_t load_lock;
    tare_program *_Atomic program;
};

/* How long one sequence may grow in such a context: to the model's own length, or to an even share
 * where that is more. */
uint32_t model_sequence_tokens(const tare_model *model, uint32_t context_tokens);

/* Loads the model if need be, and opens a session, unless it was planned for another task. */
tare_status model_open_session(tare_model *model, tare_task task, tare_session **session,
                               tare_error *error);

static inline tare_status fail_null(tare_error *error, const char *function) {
    return fail(error, TARE_ERROR_ARGUMENT, "%s: an argument is null", function);
}

#endif
