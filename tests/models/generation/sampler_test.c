/* The sampler against a reference that sorts, in F64. */
#include "models/generation/sampler.h"
#include "tests/models/harness.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

TestSuite(sampler, .fini = end_test);

static struct sampler make_sampler(uint32_t count, const tare_sampling_options *options) {
    struct sampler sampler = {.scores = {test_memory(scores_bytes(count)), count}};
    OK(sampler_configure(&sampler, options, &error));
    return sampler;
}

static float *random_logits(uint32_t count, float middle, float spread) {
    float *logits = test_memory(count * sizeof *logits);
    for (uint32_t i = 0; i < count; i++)
        logits[i] = middle + spread * ((float)random_below(1 << 24) / (1 << 23) - 1);
    return logits;
}

static const tare_token history[] = {0, 3, 4, 3, 1, 3};
enum { HISTORY_COUNT = sizeof history / sizeof *history };

static tare_token draw(struct sampler *sampler, const float *logits) {
    tare_token token;
    OK(sampler_draw(sampler, logits, history, sampler->scores.count > 4 ? HISTORY_COUNT : 0, &token,
                    &error));
    return token;
}

static int descending(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static double *probabilities(const float *logits, uint32_t count, const tare_sampling_options *o) {
    double *weights = test_memory(count * sizeof *weights);
    double *sorted = test_memory(count * sizeof *sorted);
    for (uint32_t i = 0; i < count; i++) {
        bool is_recent = false;
        for (uint32_t back = 1; back <= HISTORY_COUNT; back++)
            is_recent |= history[HISTORY_COUNT - back] == (tare_token)i &&
                         (!o->repetition_tokens || back <= o->repetition_tokens);
        double penalty = is_recent && o->repetition_penalty > 0 ? o->repetition_penalty : 1;
        double logit = logits[i] > 0 ? logits[i] / penalty : logits[i] * penalty;
        sorted[i] = weights[i] = exp(logit / o->temperature);
    }
    qsort(sorted, count, sizeof *sorted, descending);
    uint32_t kept = o->top_k && o->top_k < count ? o->top_k : count;
    double total = 0;
    for (uint32_t i = 0; i < kept; i++)
        total += sorted[i];
    double sum = sorted[0];
    uint32_t last = 0;
    while (last + 1 < kept && (o->top_p == 0 || sum < o->top_p * total) &&
           sorted[last + 1] >= o->min_p * sorted[0])
        sum += sorted[++last];
    for (uint32_t i = 0; i < count; i++)
        weights[i] = weights[i] >= sorted[last] ? weights[i] / sum : 0;
    return weights;
}

/* Pearson's statistic, which chance leaves within a few times sqrt(2 n) of the number of cells. */
static void check_distribution(uint32_t count, float middle, const tare_sampling_options *options) {
    enum { DRAWS = 20000 };
    const float *logits = random_logits(count, middle, 2);
    const double *expected = probabilities(logits, count, options);
    struct sampler sampler = make_sampler(count, options);
    uint32_t *seen = test_memory(count * sizeof *seen);
    for (int i = 0; i < DRAWS; i++)
        seen[draw(&sampler, logits)]++;
    double statistic = 0;
    double cells = 0;
    for (uint32_t i = 0; i < count; i++) {
        double mean = DRAWS * expected[i];
        cr_assert(mean > 0 || !seen[i], "token %u should have been cut off", i);
        statistic += mean > 0 ? pow(seen[i] - mean, 2) / mean : 0;
        cells += mean > 0;
    }
    cr_expect_lt(statistic, cells + 5 * sqrt(2 * cells));
}

Test(sampler, temperature) {
    check_distribution(300, 0, SAMPLING(.temperature = 1));
    check_distribution(128, -40, SAMPLING(.temperature = 0.8F, .seed = 1));
    check_distribution(7, 40, SAMPLING(.temperature = 3, .top_p = 1, .top_k = 7));
    check_distribution(7, 0, SAMPLING(.temperature = FLT_MAX));
}

Test(sampler, top_k) {
    check_distribution(300, 0, SAMPLING(.temperature = 1, .top_k = 2));
    check_distribution(300, 0, SAMPLING(.temperature = 1, .top_k = 150));
    check_distribution(129, -9, SAMPLING(.temperature = 2, .top_k = 128));
}

Test(sampler, top_p) {
    check_distribution(300, 0, SAMPLING(.temperature = 1, .top_p = 0.9F));
    check_distribution(300, 5, SAMPLING(.temperature = 0.5F, .top_p = 0.2F));
    check_distribution(50, 0, SAMPLING(.temperature = 1, .top_p = 1e-6F));
}

Test(sampler, min_p) {
    check_distribution(300, 0, SAMPLING(.temperature = 0.7F, .min_p = 0.1F));
    check_distribution(50, 0, SAMPLING(.temperature = 1, .min_p = 1));
    /* Most blocks of logits have none that is kept. */
    check_distribution(3000, 0, SAMPLING(.temperature = 0.7F, .min_p = 0.05F));
}

Test(sampler, penalty) {
    check_distribution(6, 3, SAMPLING(.temperature = 1, .repetition_penalty = 1.3F));
    check_distribution(
        6, -3, SAMPLING(.temperature = 1, .repetition_penalty = 1.3F, .repetition_tokens = 3));
}

Test(sampler, all_together) {
    for (int i = 1; i <= 3; i++)
        check_distribution(200, 1,
                           SAMPLING(.temperature = 0.6F, .top_k = 60, .top_p = 0.8F,
                                    .min_p = 0.2F * (float)i, .repetition_penalty = 1.1F));
}

Test(sampler, the_cutoff_keeps_exactly_k_and_any_ties) {
    for (int turn = 0; turn < 300; turn++) {
        uint32_t count = 2 + random_below(700);
        uint32_t k = 1 + random_below(count - 1);
        float *logits = random_logits(count, 0, 9);
        double *sorted = test_memory(count * sizeof *sorted);
        for (uint32_t i = 0; i < count; i++)
            sorted[i] = logits[i] = turn % 2 ? truncf(logits[i]) : logits[i];
        qsort(sorted, count, sizeof *sorted, descending);
        struct scores scores = make_sampler(count, NULL).scores;
        scores_load(&scores, logits);
        float largest;
        cr_assert(scores_largest(&scores, &largest) && largest == sorted[0]);
        float cutoff = scores_cutoff(&scores, largest, k);
        uint32_t below = k;
        while (below < count && sorted[below] == sorted[k - 1])
            below++;
        cr_assert(sorted[k - 1] > cutoff && (below == count || sorted[below] <= cutoff));
    }
}

Test(sampler, greedy_takes_the_first_of_the_likeliest) {
    for (uint32_t count = 1; count < 400; count += 3) {
        float *logits = random_logits(count, -50, 3);
        uint32_t best = random_below(count);
        logits[best] = logits[count - 1] = -40;
        struct sampler sampler = make_sampler(count, NULL);
        cr_assert_eq(draw(&sampler, logits), (tare_token)best);
    }
    const float logits[] = {0, 0, 2, 3, 0};
    struct sampler sampler = make_sampler(5, SAMPLING(.repetition_penalty = 1.6F));
    cr_expect_eq(draw(&sampler, logits), 2);
    sampler = make_sampler(5, SAMPLING(.temperature = 1e-30F));
    cr_expect_eq(draw(&sampler, logits), 3);
}

Test(sampler, a_seed_decides_the_draws) {
    const float *logits = random_logits(1000, 0, 1);
    tare_token drawn[3][20];
    struct sampler sampler = make_sampler(1000, NULL);
    for (int run = 0; run < 3; run++) {
        OK(sampler_configure(&sampler, SAMPLING(.temperature = 1, .top_p = 0.5F, .seed = run / 2),
                             &error));
        for (int i = 0; i < 20; i++)
            drawn[run][i] = draw(&sampler, logits);
    }
    cr_expect_arr_eq(drawn[0], drawn[1], sizeof drawn[0]);
    cr_expect_arr_neq(drawn[0], drawn[2], sizeof drawn[0]);
}

Test(sampler, log_probabilities_match_f64) {
    const uint32_t counts[] = {1, 127, 151936};
    for (int turn = 0; turn < 9; turn++) {
        uint32_t count = counts[turn % 3];
        const float *logits = random_logits(count, -100, powf(10, (float)(turn - turn % 3) / 3));
        double total = 0;
        for (uint32_t i = 0; i < count; i++)
            total += exp((double)logits[i]);
        struct sampler sampler = make_sampler(count, SAMPLING(.temperature = 2, .top_k = 1));
        float got;
        OK(sampler_log_probability(&sampler, logits, (tare_token)count / 2, &got, &error));
        double expected = logits[count / 2] - log(total);
        cr_expect_leq(fabs(got - expected), 1e-6 + fabs(expected) * FLT_EPSILON);
    }
}

Test(sampler, a_logit_that_is_not_finite_is_an_error) {
    const float bad[] = {NAN, INFINITY, -INFINITY};
    struct sampler sampler = make_sampler(131, NULL);
    for (int i = 0; i < 131 * 3; i++) {
        float *logits = random_logits(131, 0, 1);
        logits[i / 3] = bad[i % 3];
        tare_token token;
        float score;
        REFUSED(sampler_draw(&sampler, logits, NULL, 0, &token, &error), TARE_ERROR_NUMERIC,
                "not finite");
        REFUSED(sampler_log_probability(&sampler, logits, 0, &score, &error), TARE_ERROR_NUMERIC,
                "not finite");
    }
}

Test(sampler, bad_options_change_nothing) {
    struct sampler sampler = make_sampler(5, SAMPLING(.top_k = 3));
    REFUSED(sampler_configure(&sampler, SAMPLING(.temperature = -1), &error), TARE_ERROR_ARGUMENT,
            "temperature");
    REFUSED(sampler_configure(&sampler, SAMPLING(.top_p = 1.5F), &error), TARE_ERROR_ARGUMENT,
            "top-p");
    REFUSED(sampler_configure(&sampler, SAMPLING(.min_p = NAN), &error), TARE_ERROR_ARGUMENT,
            "min-p");
    REFUSED(sampler_configure(&sampler, SAMPLING(.repetition_penalty = INFINITY), &error),
            TARE_ERROR_ARGUMENT, "penalty");
    cr_expect_eq(sampler.options.top_k, 3);
}
