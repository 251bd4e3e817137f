/* How long a prompt goes on after another thread cancels it, at delays spread over a second.
 *
 *     tare-bench-cancel MODEL
 */
#include <pthread.h>
#include <stdio.h>
#include <tare/models.h>
#include <time.h>
#include <unistd.h>

enum { TRIALS = 10, DELAY_MICROSECONDS = 97000, PROMPT_TOKENS = 1024 };

struct trial {
    tare_sequence *sequence;
    unsigned delay_microseconds;
    double cancelled_at;
};

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

static void *cancel_later(void *context) {
    struct trial *trial = context;
    usleep(trial->delay_microseconds);
    trial->cancelled_at = milliseconds();
    tare_sequence_cancel(trial->sequence);
    return NULL;
}

static int measure(tare_sequence *sequence, tare_error *error) {
    static const tare_token tokens[PROMPT_TOKENS];
    double slowest = 0;
    for (unsigned i = 1; i <= TRIALS; i++) {
        struct trial trial = {sequence, i * DELAY_MICROSECONDS, 0};
        pthread_t thread;
        if (tare_sequence_rewind(sequence, 0, error) ||
            pthread_create(&thread, NULL, cancel_later, &trial))
            return 1;
        tare_status status = tare_sequence_evaluate(sequence, tokens, PROMPT_TOKENS, 1, error);
        double stopped_at = milliseconds();
        pthread_join(thread, NULL);
        if (status != TARE_ERROR_CANCELLED)
            return 1;
        if (stopped_at - trial.cancelled_at > slowest)
            slowest = stopped_at - trial.cancelled_at;
    }
    printf("the slowest of %d cancels took %.1f ms\n", TRIALS, slowest);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: tare-bench-cancel MODEL\n", stderr);
        return 2;
    }
    tare_error error = {.message = "no prompt was cancelled in time"};
    tare_model *model = NULL;
    tare_sequence *sequence = NULL;
    int failed = tare_model_open(NULL, argv[1], NULL, &model, &error) ||
                 tare_sequence_open(model, &sequence, &error) || measure(sequence, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    tare_sequence_release(sequence);
    tare_model_release(model);
    return failed;
}
