/* Writes four continuations of one text together, and saves the first. */
#include <stdio.h>
#include <tare/models.h>

enum { COUNT = 4 };

static int write_all(tare_sequence **sequences, tare_error *error) {
    const tare_reply_options options = {.struct_size = sizeof options, .max_tokens = 20};
    int failed = tare_sequence_prompt(sequences[0], "Once", TARE_WHOLE_STRING, &options, error);
    for (int i = 1; !failed && i < COUNT; i++) {
        tare_sampling_options sampling = {sizeof sampling, .temperature = 0.8F, .seed = i};
        failed = tare_sequence_copy(sequences[0], &sequences[i], error) ||
                 tare_sequence_set_sampling(sequences[i], &sampling, error) ||
                 tare_sequence_prompt_tokens(sequences[i], NULL, 0, &options, error);
    }
    for (int running = COUNT; !failed && running;) {
        running = 0;
        for (int i = 0; !failed && i < COUNT; i++) {
            const tare_piece *piece;
            failed = tare_sequence_next(sequences[i], &piece, error);
            if (piece) {
                printf("%d: %s\n", i, piece->text);
                running++;
            }
        }
    }
    return failed;
}

int main(int count, char **words) {
    if (count != 2 && count != 3) {
        fprintf(stderr, "usage: %s MODEL [SAVED]\n", words[0]);
        return 2;
    }
    tare_error error;
    tare_model *model = NULL;
    tare_sequence *sequences[COUNT] = {NULL};
    const tare_model_options options = {.struct_size = sizeof options, .sequence_count = COUNT};
    int failed = tare_model_open(NULL, words[1], &options, &model, &error) ||
                 tare_sequence_open(model, &sequences[0], &error) || write_all(sequences, &error) ||
                 (words[2] && tare_sequence_save(sequences[0], words[2], &error));
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    for (int i = 0; i < COUNT; i++)
        tare_sequence_release(sequences[i]);
    tare_model_release(model);
    return failed;
}
