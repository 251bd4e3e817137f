/* A model: a checkpoint, what it describes, and the plan chosen for it. Only `program` changes
 * after it has opened. */
#ifndef TARE_MODELS_MODEL_H
#define TARE_MODELS_MODEL_H

#include "models/families/network.h"
#include "support/error.h"
#include "support/handle.h"
#include "support/memory.h"

#include <pthread.h>

/* A plan for one choice of sizes. */
struct candidate {
    struct network_sizes sizes;
    struct network_ports ports;
    tare_plan *plan;
};

struct tare_model {
    struct references references;
    tare_runtime *runtime;
    struct checkpoint *checkpoint;
    tare_tokenizer *tokenizer; /* null if the checkpoint has none */
    tare_tokenizer_info vocabulary;
    struct architecture architecture;
    tare_model_options options; /* sizes that were left to tare are still 0 */
    struct region pins;         /* what options.pins points to */
    struct candidate chosen;
    tare_model_info info;
    pthread_mutex_t load_lock;
    tare_program *_Atomic program;
};

static inline tare_status fail_null(tare_error *error, const char *function) {
    return fail(error, TARE_ERROR_ARGUMENT, "%s: an argument is null", function);
}

#endif
