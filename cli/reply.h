/* What the commands that write replies share: Ctrl-C, the options, and printing. */
#ifndef TARE_CLI_REPLY_H
#define TARE_CLI_REPLY_H

#include "cli/job.h"

/* Loads the job, and sets its sequence's sampling. From the start of that until reply_finish,
 * Ctrl-C sets `job->interrupted` and cancels the loading, the sequence or the speaker. */
tare_status reply_load(struct job *job, uint64_t seed, tare_error *error);
/* Ctrl-C is ignored from now on. Call it before the job is closed, also after a failure. */
void reply_finish(void);

/* That of --seed, or else a new one. */
uint64_t reply_seed(const struct arguments *arguments);
/* Says how to get the same again, if the seed was a new one. */
void reply_explain_seed(const struct arguments *arguments, uint64_t seed);
tare_reply_options reply_options(const struct arguments *arguments, uint64_t max_tokens);

/* As --json has it. */
const char *reply_stop_name(tare_stop stop);
/* Prints a piece's text, and tells of a shift. It does not flush. Control characters are spelled
 * out on a terminal, or everywhere if `always_escapes`. */
void reply_print(const struct job *job, const tare_piece *piece, bool always_escapes);

#endif
