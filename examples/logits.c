/* Works on tokens and logits instead of text:  example-logits MODEL */
#include <stdio.h>
#include <tare/models.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: example-logits MODEL\n", stderr);
        return 2;
    }
    tare_error error = {0}; /* only a call that fails writes to it */
    tare_model *model = NULL;
    tare_sequence *sequence = NULL;
    const tare_token tokens[] = {10, 20, 30};
    enum { count = sizeof tokens / sizeof *tokens };
    float scores[count - 1];
    if (tare_model_open(NULL, argv[1], NULL, &model, &error) ||
        tare_sequence_open(model, &sequence, &error))
        goto done;

    tare_sampling_options sampling = {
        .struct_size = sizeof sampling, .temperature = 0.8f, .top_p = 0.95f, .seed = 7};
    tare_sequence_set_sampling(sequence, &sampling, &error);

    tare_sequence_evaluate(sequence, tokens, count, 1, &error); /* keep the last row of logits */
    const float *logits = tare_sequence_logits(sequence, 0);    /* info->logit_count values */

    tare_token next;
    tare_sequence_sample(sequence, 0, &next, &error);
    if (error.status)
        goto done;
    printf("drew %d, whose logit is %g\n", next, logits[next]);
    tare_sequence_evaluate(sequence, &next, 1, 1, &error);

    tare_sequence_rewind(sequence, 0, &error);
    tare_sequence_score(sequence, tokens, count, scores, &error); /* count - 1 log-probabilities */
    for (int i = 1; !error.status && i < count; i++)
        printf("%d has the log-probability %g\n", tokens[i], scores[i - 1]);

done:
    if (error.status)
        fprintf(stderr, "%s\n", error.message);
    tare_sequence_release(sequence);
    tare_model_release(model);
    return error.status != TARE_OK;
}
