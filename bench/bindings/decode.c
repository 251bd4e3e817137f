/* Prints the seconds that each piece of a reply took, through C. The arguments are a model and a
 * count of tokens. */
#include <stdio.h>
#include <stdlib.h>
#include <tare/models.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    tare_error error;
    tare_model *model = NULL;
    tare_sequence *sequence = NULL;
    const tare_piece *piece;
    const tare_reply_options options = {sizeof options, TARE_REPLY_IGNORE_END,
                                        .max_tokens = strtoul(words[2], NULL, 10)};
    int failed = tare_model_open(NULL, words[1], NULL, &model, &error) ||
                 tare_sequence_open(model, &sequence, &error) ||
                 tare_sequence_prompt(sequence, "Once", TARE_WHOLE_STRING, &options, &error);
    double started = now();
    while (!failed && !(failed = tare_sequence_next(sequence, &piece, &error)) && piece) {
        printf("%.9f\n", now() - started);
        started = now();
    }
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    tare_sequence_release(sequence);
    tare_model_release(model);
    return failed;
}
