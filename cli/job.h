/* The steps that the commands share, and everything that they hold. A command takes the steps it
 * needs, in the order below, and returns at the first failure; job_close releases the rest. */
#ifndef TARE_CLI_JOB_H
#define TARE_CLI_JOB_H

#include "cli/arguments/arguments.h"
#include "cli/hub/repository.h"
#include "cli/input.h"
#include "cli/output/report.h"

#include <signal.h>
#include <tare/speech.h>

/* New tokens that every plan has room to collect. */
enum { COLLECTED_TOKENS = 1 << 17 };

struct job {
    struct arguments arguments;
    struct report report;
    int write_errno; /* of the first write to standard output that failed */

    struct input input;
    struct path model_path;
    tare_runtime *runtime;
    tare_model *model;
    uint64_t *min_budgets; /* by pool, once a plan is to be reported */
    tare_tokenizer *tokenizer;
    tare_token *tokens; /* of the input */
    uint64_t token_count;
    tare_sequence *sequence;
    tare_speaker *speaker;
    volatile sig_atomic_t interrupted; /* set it to cancel job_load */

    /* What the planner says is held back until its plan is known to be the one used. */
    bool holding_notices;
    size_t notice_bytes;
    char notices[2048]; /* each ended by a zero */
};

/* Reads the text, creates the runtime, and finds or downloads the model if there is one. A command
 * that needs weights has the devices calibrated. */
tare_status job_start(struct job *job, enum need need, tare_error *error);
/* Opens the model, in place of any that is open. `context` may be 0 or TARE_CONTEXT_MAX. */
tare_status job_plan(struct job *job, uint32_t context, uint32_t logit_rows, tare_error *error);
/* Turns the input into tokens. */
tare_status job_encode(struct job *job, uint32_t flags, tare_error *error);
/* Takes the plan as final, and refuses it if it does not fit, or is too short for so many
 * tokens. */
tare_status job_accept_plan(struct job *job, uint64_t token_count, tare_error *error);
/* Frees the input, loads the weights and opens the sequence or the speaker, as the task needs. */
tare_status job_load(struct job *job, tare_error *error);
/* Reports the plan that was accepted, if any, as loading has left it. */
void job_report_plan(struct job *job);
/* Flushes standard output, and returns whether all of it has been written. */
bool job_flush(struct job *job);
void job_close(struct job *job);

#endif
