/* The commands. Each prints its result, as text or into the report, and leaves failures to main. */
#ifndef TARE_CLI_COMMANDS_H
#define TARE_CLI_COMMANDS_H

#include "cli/job.h"

typedef tare_status command_function(struct job *job, tare_error *error);

struct command {
    const char *name;
    command_function *perform;
    unsigned groups; /* of options, beside the general ones */
    tare_task task;  /* that its model is planned for; 0: the model's own */
    uint32_t model_flags;
    bool takes_model, takes_plugin, needs_text, lists_devices;
    bool reads_lines; /* so job_start leaves the text unread */
    const char *summary, *details, *example;
};

/* Ended by a null name. */
extern const struct command commands[];

bool command_takes(const struct command *command, unsigned group);

command_function command_bench, command_calibrate, command_chat, command_check, command_devices,
    command_embed, command_plan, command_run, command_score, command_speak, command_tokenize;

#endif
