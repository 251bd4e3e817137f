#include "cli/helper.h"

#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct path helper_path(const char *name) {
    struct path self = {0};
    char *slash =
        readlink("/proc/self/exe", self.text, PATH_MAX) > 0 ? strrchr(self.text, '/') : NULL;
    if (!name)
        return self;
    return path_format("%.*s/%s/%s", slash ? (int)(slash - self.text) : 0, self.text,
                       TARE_HELPERS_FROM_BIN, name);
}

/* Returns 0 or an errno. */
static int spawn_into(const char *const *words, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn(child, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

tare_status helper_start(const char *const *words, struct helper *helper, tare_error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(error, TARE_ERROR_FILE, "cannot make a pipe: %s", strerror(errno));
    helper->output = fdopen(ends[0], "r");
    int failure = helper->output ? spawn_into(words, ends[1], &helper->id) : ENOMEM;
    close(ends[1]);
    if (!failure)
        return TARE_OK;
    if (helper->output)
        fclose(helper->output);
    else
        close(ends[0]);
    return fail(error, TARE_ERROR_FILE, "cannot start %s: %s", words[0], strerror(failure));
}

int helper_finish(struct helper *helper) {
    while (getc(helper->output) != EOF)
        continue;
    fclose(helper->output);
    int outcome;
    return waitpid(helper->id, &outcome, 0) < 0 ? -1 : outcome;
}
