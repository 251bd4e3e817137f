/* The tare command: parses, performs, and turns the outcome into a message and an exit status. */
#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "cli/output/escape.h"
#include "support/error.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static int exit_status(tare_status status) {
    switch (status) {
    case TARE_OK:
        return 0;
    case TARE_ERROR_ARGUMENT:
    case TARE_ERROR_BOUNDS:
        return 2;
    case TARE_ERROR_BUDGET:
        return 3;
    case TARE_ERROR_CONTEXT:
        return 4;
    default:
        return 1;
    }
}

static tare_status perform(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    if (arguments->help)
        help_print(arguments->command);
    else if (arguments->version)
        printf("tare %s\n", tare_version());
    else
        return arguments->command->perform(job, error);
    return TARE_OK;
}

int main(int count, char **words) {
    console_start();
    signal(SIGPIPE, SIG_IGN);
    /* Were it inherited as ignored, the status of a download could not be waited for. */
    signal(SIGCHLD, SIG_DFL);
    if (count < 2) {
        help_print(NULL);
        return exit_status(TARE_ERROR_ARGUMENT);
    }

    struct job job = {0};
    tare_error error;
    tare_status status = arguments_parse(count, words, &job.arguments, &error);
    if (status == TARE_OK)
        status = perform(&job, &error);
    job_report_plan(&job);
    if (status == TARE_OK && job.report.incomplete)
        status = fail_memory(&error, "writing JSON");
    if (status != TARE_OK && job.arguments.json) {
        report_begin_text(&job.report, "error");
        escape_string(stdout, ESCAPE_JSON, error.message);
    }
    report_finish(&job.report);

    /* A reader that has closed its pipe wants no more, which is no failure. */
    if (!job_flush(&job) && status == TARE_OK && job.write_errno != EPIPE)
        status = fail(&error, TARE_ERROR_FILE, "cannot write to standard output: %s",
                      strerror(job.write_errno));
    if (status != TARE_OK)
        console_say("%s", error.message);
    job_close(&job);
    return exit_status(status);
}
