/* Streams a model's reply to a prompt:  example-stream MODEL PROMPT */
#include <stdio.h>
#include <tare/models.h>

int main(int argc, char **argv) {
    tare_error error = {TARE_ERROR_ARGUMENT, "usage: example-stream MODEL PROMPT"};
    tare_model *model = NULL;
    tare_sequence *sequence = NULL;
    const tare_piece *piece;
    const tare_reply_options options = {.struct_size = sizeof options, .max_tokens = 100};

    int failed = argc != 3 || tare_model_open(NULL, argv[1], NULL, &model, &error) ||
                 tare_sequence_open(model, &sequence, &error) ||
                 tare_sequence_prompt(sequence, argv[2], TARE_WHOLE_STRING, &options, &error);
    while (!failed && !(failed = tare_sequence_next(sequence, &piece, &error)) && piece) {
        fputs(piece->text, stdout);
        fflush(stdout);
    }
    fprintf(failed ? stderr : stdout, "%s\n", failed ? error.message : "");
    tare_sequence_release(sequence);
    tare_model_release(model);
    return failed != 0;
}
