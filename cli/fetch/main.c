/* tare-fetch NEED OWNER/NAME[/FILE] [VOICE]: downloads a model for the tare command.
 *
 * NEED is the digit of an `enum need`. The exit status is a tare_status, and standard output holds
 * the model's path or else the message. */
#include "cli/fetch/store.h"
#include "cli/hub/gather.h"
#include "support/error.h"

#include <signal.h>
#include <sys/prctl.h>

static tare_status obtain(const struct gathering *gathering, const char *name, bool has_weights,
                          tare_error *error) {
    tare_status status = store_file(gathering->context, name, gathering->whole, has_weights, error);
    if (status != TARE_OK)
        error_prefix(error, "%s", name);
    return status;
}

static tare_status fetch(struct repository *repository, enum need need, struct path *model,
                         tare_error *error) {
    struct client client;
    json_t *names = NULL;
    tare_status status = client_open(&client, repository, error);
    if (status == TARE_OK)
        status = client_list(&client, &names, error);
    struct gathering gathering = {repository, names, need, need == NEED_WEIGHTS, obtain, &client};
    if (status == TARE_OK)
        status = gather(&gathering, model, error);
    /* The ref moves last, so that a failure leaves an older snapshot in use. */
    if (status == TARE_OK)
        status = store_commit(repository, names, error);
    json_decref(names);
    client_close(&client);
    return status;
}

int main(int count, char **words) {
    console_start();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (count < 3 || count > 4 || words[1][0] < '0' || words[1][0] > '0' + NEED_WEIGHTS) {
        console_say("this program is a part of the tare command, which starts it");
        return TARE_ERROR_ARGUMENT;
    }
    struct repository repository;
    struct path model;
    tare_error error;
    tare_status status = repository_parse(words[2], words[3], &repository, &error);
    if (status == TARE_OK)
        status = fetch(&repository, words[1][0] - '0', &model, &error);
    fputs(status == TARE_OK ? model.text : error.message, stdout);
    return status;
}
