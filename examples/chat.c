/* Converses with a model, one message to a line:  example-chat MODEL */
#include <stdio.h>
#include <string.h>
#include <tare/chat.h>

static tare_status answer(tare_chat *chat, const char *line, tare_error *error) {
    const tare_message message = {TARE_ROLE_USER, line, strcspn(line, "\n")};
    const tare_reply_options options = {
        .struct_size = sizeof options, .flags = TARE_REPLY_SHIFT, .max_tokens = 200};
    const tare_piece *piece;
    tare_status status = tare_chat_prompt(chat, &message, &options, error);
    while (!status && !(status = tare_chat_next(chat, &piece, error)) && piece) {
        fputs(piece->text, stdout);
        fflush(stdout);
    }
    putchar('\n');
    return status;
}

int main(int argc, char **argv) {
    tare_error error = {TARE_ERROR_ARGUMENT, "usage: example-chat MODEL"};
    const tare_model_options options = {.struct_size = sizeof options, .flags = TARE_MODEL_CHAT};
    tare_model *model = NULL;
    tare_sequence *sequence = NULL;
    tare_chat *chat = NULL;

    int failed = argc != 2 || tare_model_open(NULL, argv[1], &options, &model, &error) ||
                 tare_sequence_open(model, &sequence, &error) ||
                 tare_chat_open(sequence, NULL, &chat, &error);
    for (char line[4096]; !failed && fgets(line, sizeof line, stdin);)
        failed = answer(chat, line, &error) != TARE_OK;
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    tare_chat_release(chat);
    tare_sequence_release(sequence);
    tare_model_release(model);
    return failed;
}
