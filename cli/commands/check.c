/* tare check. See conformance/main.c for the other side. */
#include "cli/commands/commands.h"
#include "cli/helper.h"
#include "cli/output/escape.h"
#include "support/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* Of graphs. */
struct counts {
    long passed, failed, skipped;
};

struct check {
    struct job *job;
    json_t *cases;
    struct counts total;
    bool is_in_case, is_done;
    char device[MAX_NAME_BYTES], name[128]; /* of the last case that began */
};

static void print_row(const char *device, const char *name, struct counts counts) {
    escape_line(stdout, "%-10s%-54s%7ld%7ld%8ld", device, name, counts.passed, counts.failed,
                counts.skipped);
}

static json_t *describe_counts(struct counts counts) {
    return json_pack("{sI sI sI}", "passed", (json_int_t)counts.passed, "failed",
                     (json_int_t)counts.failed, "skipped", (json_int_t)counts.skipped);
}

static tare_status end_case(struct check *check, struct counts counts, const char *failure,
                            tare_error *error) {
    check->is_in_case = false;
    check->total.passed += counts.passed;
    check->total.failed += counts.failed;
    check->total.skipped += counts.skipped;
    if (!check->job->arguments.json) {
        if (!json_array_size(check->cases))
            printf("%-10s%-54s%7s%7s%8s\n", "device", "case", "passed", "failed", "skipped");
        print_row(check->device, check->name, counts);
        if (counts.failed)
            escape_line(stdout, "%10s  FAILED: %s", "", failure);
        job_flush(check->job);
    }
    json_t *entry = describe_counts(counts);
    json_object_set_new(entry, "device", report_name(check->device));
    json_object_set_new(entry, "name", report_name(check->name));
    if (counts.failed)
        json_object_set_new(entry, "failure", report_name(failure));
    return json_array_append_new(check->cases, entry) == 0 ? TARE_OK
                                                           : fail_memory(error, "listing cases");
}

static const char *next_field(char **rest) {
    const char *field = strsep(rest, "\t\n");
    return field ? field : "";
}

static tare_status take_line(struct check *check, char *line, tare_error *error) {
    const char *kind = next_field(&line);
    if (strcmp(kind, "error") == 0)
        return fail(error, TARE_ERROR_DEVICE, "%s", next_field(&line));
    check->is_done = strcmp(kind, "done") == 0;
    if (strcmp(kind, "begin") == 0) {
        snprintf(check->device, sizeof check->device, "%s", next_field(&line));
        snprintf(check->name, sizeof check->name, "%s", next_field(&line));
        check->is_in_case = true;
    }
    if (strcmp(kind, "end") != 0)
        return TARE_OK;
    struct counts counts;
    counts.passed = strtol(next_field(&line), NULL, 10);
    counts.failed = strtol(next_field(&line), NULL, 10);
    counts.skipped = strtol(next_field(&line), NULL, 10);
    return end_case(check, counts, next_field(&line), error);
}

/* Runs the cases that are left, until they end or one ends the helper. */
static tare_status run_helper(struct check *check, tare_error *error) {
    const struct arguments *arguments = &check->job->arguments;
    struct path program = helper_path("tare-check");
    struct path first = path_format("%zu", json_array_size(check->cases));
    const char *words[] = {program.text, arguments->plugin, arguments->only ? arguments->only : "",
                           first.text, NULL};
    struct helper helper;
    tare_status status = helper_start(words, &helper, error);
    if (status != TARE_OK)
        return status;
    char line[2 * sizeof error->message];
    while (status == TARE_OK && fgets(line, sizeof line, helper.output))
        status = take_line(check, line, error);
    int outcome = helper_finish(&helper);
    if (status != TARE_OK || check->is_done)
        return status;
    struct path cause =
        WIFSIGNALED(outcome)
            ? path_format("the process was ended: %s", strsignal(WTERMSIG(outcome)))
            : path_format("the process exited with status %d", WEXITSTATUS(outcome));
    if (!check->is_in_case)
        return fail(error, TARE_ERROR_DEVICE, "while the plugin opened or closed, %s", cause.text);
    return end_case(check, (struct counts){.failed = 1}, cause.text, error);
}

static tare_status judge(const struct check *check, tare_error *error) {
    const struct counts *total = &check->total;
    if (total->failed)
        return fail(error, TARE_ERROR_DEVICE, "%ld of %ld graphs failed", total->failed,
                    total->failed + total->passed);
    if (!json_array_size(check->cases))
        return fail(error, TARE_ERROR_ARGUMENT, "no case's name begins with '%s'",
                    check->job->arguments.only);
    if (!total->passed)
        return fail(error, TARE_ERROR_DEVICE, "the plugin ran none of the graphs");
    return TARE_OK;
}

tare_status command_check(struct job *job, tare_error *error) {
    struct check check = {job, .cases = json_array()};
    tare_status status = TARE_OK;
    while (status == TARE_OK && !check.is_done)
        status = run_helper(&check, error);
    bool has_cases = json_array_size(check.cases) > 0;
    if (has_cases && job->arguments.json) {
        report_members(&job->report, describe_counts(check.total));
        report_members(&job->report, json_pack("{sO}", "cases", check.cases));
    } else if (has_cases) {
        print_row("", "all graphs", check.total);
    }
    job_flush(job);
    if (status == TARE_OK)
        status = judge(&check, error);
    json_decref(check.cases);
    return status;
}
