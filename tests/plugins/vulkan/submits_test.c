/* How work is cut into submits. */
#include "tests/plugins/vulkan/card_models.h"
#include "tests/plugins/vulkan/products.h"

#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

TestSuite(submits, .fini = end_card_test, .timeout = 300);

/* The first tokens show how fast the card is. A late wake-up looks like a slow card, so on a busy
 * machine a few later ones may be cut too. */
Test(submits, a_token_costs_one) {
    enum { WARMING = 3, TOKENS = 40, DISTURBED = 2 };
    const char *deep = hollow_model((struct hollow){.vocabulary = 300,
                                                    .width = 64,
                                                    .feed_forward = 96,
                                                    .layers = 32,
                                                    .heads = 2,
                                                    .context = 64});
    for (enum card_kind kind = CARD_DISCRETE; kind <= CARD_INTEGRATED; kind++) {
        INSTALL_CARDS({kind, .has_transfer_queue = true, .skips_dispatches = true});
        tare_model *model = open_model_on(CARD_RUNTIME(), deep, MODEL(.batch_tokens = 1));
        tare_sequence *sequence = open_sequence_only_on(model, "vulkan0");
        const tare_token tokens[WARMING] = {0};
        OK(tare_sequence_evaluate(sequence, tokens, WARMING, 1, &error));
        uint32_t single_count = 0;
        for (int i = 0; i < TOKENS; i++) {
            struct card_counts before = layer_card_counts(0);
            OK(tare_sequence_evaluate(sequence, tokens, 1, 1, &error));
            single_count += layer_card_counts(0).submits == before.submits + 1;
            cr_assert_gt(layer_card_counts(0).dispatches, before.dispatches + 100);
        }
        cr_expect_geq(single_count, TOKENS - DISTURBED);
        tare_sequence_release(sequence);
        tare_model_release(model);
    }
}

/* The strictest watchdog, that of Intel's driver on Linux. */
#define WATCHDOG_NANOSECONDS UINT64_C(640000000)
#define JOB_NANOSECONDS UINT64_C(3000000000)

/* Four products of 2^36 multiply-adds, on a card that needs longer than the watchdog allows for
 * each. Returns the workgroups of a whole run. */
static uint64_t open_long_job(struct product *product, enum card_kind kind) {
    enum { SIDE = 4096 };
    *product = (struct product){
        SIDE, SIDE, SIDE, TARE_TYPE_F16, test_memory(sizeof(uint16_t[SIDE][SIDE])), .repeats = 3};
    uint64_t workgroups = 0;
    for (int pass = 0; pass < 2; pass++) {
        INSTALL_CARDS({kind, .skips_dispatches = true});
        tare_runtime *runtime = CARD_RUNTIME();
        OK(product_open(product, runtime, "vulkan0"));
        tare_runtime_release(runtime);
        if (pass == 0) {
            uint64_t before = layer_card_counts(0).workgroups;
            OK(product_run(product, SIDE));
            workgroups = layer_card_counts(0).workgroups - before;
            tare_session_release(product->session);
        }
    }
    layer_card(0)->workgroup_nanoseconds = JOB_NANOSECONDS / workgroups;
    return workgroups;
}

static void check_watchdog(void) {
    uint64_t longest =
        layer_card_counts(0).most_submit_workgroups * layer_card(0)->workgroup_nanoseconds;
    cr_log_info("the longest submit took %" PRIu64 " ms", longest / 1000000);
    cr_expect_lt(longest, WATCHDOG_NANOSECONDS, "a submit took %" PRIu64 " ms", longest / 1000000);
}

/* The short runs come first, to tempt the plugin into taking the card for a fast one. */
Test(submits, a_slow_card_stays_below_the_watchdog) {
    struct product product;
    uint64_t workgroups = open_long_job(&product, CARD_DISCRETE);
    for (int64_t tokens = 1; tokens <= 64; tokens *= 4)
        OK(product_run(&product, tokens));
    OK(product_run(&product, product.tokens));
    cr_expect_geq(layer_card_counts(0).workgroups, workgroups);
    check_watchdog();
    tare_session_release(product.session);
}

static void *cancel_once_started(void *session) {
    for (uint64_t submits = layer_card_counts(0).submits;
         layer_card_counts(0).submits < submits + 3;)
        usleep(1000);
    tare_session_cancel(session);
    return NULL;
}

Test(submits, a_cancelled_run_stops_between_submits) {
    struct product product;
    uint64_t workgroups = open_long_job(&product, CARD_INTEGRATED);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, cancel_once_started, product.session), 0);
    REFUSED(product_run(&product, product.tokens), TARE_ERROR_CANCELLED, "");
    pthread_join(thread, NULL);
    cr_expect_lt(layer_card_counts(0).workgroups, workgroups / 2);
    check_watchdog();
    OK(product_run(&product, 1));
    tare_session_release(product.session);
}
