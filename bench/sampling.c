/* Times drawing one token from a row of logits, in microseconds, as the mean over many rows.
 *
 *     tare-bench-sampling [LOGITS]
 *
 * Logits are normal with a deviation of 3, which leaves thousands in the nucleus; "peaked" rows
 * have ten more that take most of the probability, as a model's usually do. */
#include "bench/timing.h"
#include "models/generation/sampler.h"

enum { ROWS = 8, DRAWS = 200, HISTORY = 4096 };

static const struct subject {
    const char *name;
    tare_sampling_options options;
} subjects[] = {{"greedy", {0}},
                {"temperature", {.temperature = 0.8F}},
                {"top-k 40", {.temperature = 0.8F, .top_k = 40}},
                {"top-k 5,000", {.temperature = 0.8F, .top_k = 5000}},
                {"top-p 0.95", {.temperature = 0.8F, .top_p = 0.95F}},
                {"min-p 0.05", {.temperature = 0.8F, .min_p = 0.05F}},
                {"all three", {.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .min_p = 0.05F}},
                {"and a penalty",
                 {.temperature = 0.8F,
                  .top_k = 40,
                  .top_p = 0.95F,
                  .min_p = 0.05F,
                  .repetition_penalty = 1.1F}},
                {"log-probability", {0}}};

static double measure(struct sampler *sampler, const float *logits, const tare_token *history,
                      bool scores) {
    tare_error error;
    tare_token token;
    float log_probability;
    double start = timing_now();
    for (size_t draw = 0; draw < DRAWS; draw++) {
        const float *row = logits + draw % ROWS * sampler->scores.count;
        timing_require(scores ? sampler_log_probability(sampler, row, 0, &log_probability, &error)
                              : sampler_draw(sampler, row, history, HISTORY, &token, &error),
                       &error);
    }
    return (timing_now() - start) / DRAWS * 1e6;
}

int main(int count, char **words) {
    size_t width = count > 1 ? max_i64(strtol(words[1], NULL, 10), 1) : 152000;
    float *logits = malloc(sizeof *logits * 2 * ROWS * width);
    struct sampler sampler = {.scores = {malloc(scores_bytes(width)), width}};
    tare_token history[HISTORY];
    if (!logits || !sampler.scores.values)
        exit(1);
    for (size_t i = 0; i < width * 2 * ROWS; i++)
        logits[i] = (float)(3 * sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48()));
    for (size_t i = 0; i < (size_t)10 * ROWS; i++)
        logits[(ROWS + i / 10) * width + lrand48() % width] = 24 - (float)(i % 10);
    for (int i = 0; i < HISTORY; i++)
        history[i] = (tare_token)(lrand48() % width);
    printf("%-16s %8s %8s\n", "", "Flat", "Peaked");
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        bool scores = i + 1 == COUNT_OF(subjects);
        sampler.options = subjects[i].options;
        double flat = measure(&sampler, logits, history, scores);
        printf("%-16s %8.1f %8.1f\n", subjects[i].name, flat,
               measure(&sampler, logits + ROWS * width, history, scores));
    }
    free(sampler.scores.values);
    free(logits);
    return 0;
}
