/* Each call that can fail does so in turn, from creating a runtime to releasing it. */
#include "tests/plugins/vulkan/card_models.h"
#include "tests/plugins/vulkan/products.h"

#include <inttypes.h>

TestSuite(faults, .fini = end_card_test, .timeout = 300);

enum { SIDE = 32 };

static const struct card full_card = {.has_transfer_queue = true, .has_statistics = true};

static struct product doubling(void) {
    static float weights[SIDE];
    for (int i = 0; i < SIDE; i++)
        weights[i] = 2;
    return (struct product){1, 1, SIDE, TARE_TYPE_F32, .weights = weights, .scales = true};
}

static tare_status run_doubling(const struct product *product) {
    static float value;
    float *x = product_data(product, product->input), expected[SIDE];
    for (int i = 0; i < SIDE; i++)
        expected[i] = 2 * (x[i] = ++value);
    tare_status status = product_run(product, 1);
    if (!status && largest_difference(product_data(product, product->output), expected, SIDE) != 0)
        cr_assert_fail("a run succeeded with a wrong result, after %s", layer_counts().faulted);
    return status;
}

static tare_status use_runtime(tare_runtime *runtime, const char *device) {
    struct product product = doubling();
    tare_status status = product_open(&product, runtime, device);
    for (int run = 0; !status && run < 2; run++)
        status = run_doubling(&product);
    tare_session_release(product.session);
    return status;
}

static void check_the_cpu_works(void) {
    tare_runtime *runtime = CARD_RUNTIME(.devices = "cpu");
    OK(use_runtime(runtime, "cpu"));
    tare_runtime_release(runtime);
}

struct life {
    tare_status status;
    const char *faulted; /* before the last result, which leaves out the waits of releasing */
};

/* With `recovers`, a session that ran out of memory is tried again, and so is the runtime. */
static struct life live(bool recovers) {
    static unsigned count;
    struct product product = doubling();
    tare_runtime *runtime = NULL;
    tare_status status = try_card_runtime(
        (tare_runtime_options){.cache_folder = test_text("%s/%u", test_folder(), ++count)},
        &runtime);
    if (!status)
        status = product_open(&product, runtime, "vulkan0");
    for (int run = 0; !status && run < 2; run++)
        status = run_doubling(&product);
    struct life life = {status, layer_counts().faulted};
    tare_error cause = error;
    if (status && recovers && runtime)
        OK(product.session ? run_doubling(&product) : use_runtime(runtime, "vulkan0"));
    tare_session_release(product.session);
    tare_runtime_release(runtime);
    error = cause;
    return life;
}

static void check_remains(const char *occasion) {
    check_cards(occasion);
    if (watched.live_bytes)
        cr_assert_fail("%s: %" PRIu64 " bytes are left", occasion, (uint64_t)watched.live_bytes);
    check_the_cpu_works();
}

static bool is_right(struct life life, enum fault_kind kind) {
    if (!life.faulted)
        return life.status == TARE_OK;
    /* Saving the cache is optional, and freeing a buffer has another way to wait. */
    if (kind == FAULT_MEMORY && !life.status)
        return strcmp(life.faulted, "vkGetPipelineCacheData") == 0 ||
               strcmp(life.faulted, "vkWaitSemaphores") == 0;
    return kind == FAULT_MEMORY
               ? life.status == TARE_ERROR_MEMORY && strstr(error.message, "memory")
               : life.status == TARE_ERROR_DEVICE && strstr(error.message, "lost");
}

/* Returns how many of the faults were errors. */
static uint64_t sweep(enum fault_kind kind, const char *name) {
    uint64_t call = 0, errors = 0;
    do {
        INSTALL_CARDS(full_card);
        if (name)
            leave_out_validation();
        layer_set_fault(kind, name, ++call);
        struct life life = live(kind == FAULT_MEMORY);
        const char *occasion = test_text("call %" PRIu64 ", %s", call, layer_counts().faulted);
        cr_expect(is_right(life, kind), "%s gave %d: %s", occasion, life.status,
                  life.status ? error.message : "");
        errors += life.status != TARE_OK;
        check_remains(occasion);
        if (layer_counts().faulted)
            report_faults(kind == FAULT_LOSS ? "device lost" : layer_counts().faulted, 1);
    } while (layer_counts().faulted);
    return errors;
}

Test(faults, the_driver_runs_out_of_memory_at_each_call) {
    cr_expect_gt(sweep(FAULT_MEMORY, NULL), 30);
}

Test(faults, the_driver_runs_out_of_memory_at_each_submit_and_listing) {
    cr_expect_gt(sweep(FAULT_MEMORY, "vkQueueSubmit"), 3);
    cr_expect_gt(sweep(FAULT_MEMORY, "vkEnumeratePhysicalDevices"), 0);
    cr_expect_gt(sweep(FAULT_MEMORY, "vkEnumerateDeviceExtensionProperties"), 0);
    cr_expect_gt(sweep(FAULT_MEMORY, "vkGetPipelineExecutablePropertiesKHR"), 0);
}

Test(faults, the_device_is_lost_at_each_call) {
    expect_device_loss();
    cr_expect_gt(sweep(FAULT_LOSS, NULL), 30);
}

/* The runtime's own tests refuse its allocations; a runtime that is kept makes these cheap. */
Test(faults, the_allocator_refuses_each_call) {
    INSTALL_CARDS(full_card);
    tare_runtime *runtime = NULL;
    uint64_t errors = 0;
    for (uint64_t call = 1; !runtime; call++) {
        watched.refuse_call = watched.calls + call;
        if (try_card_runtime((tare_runtime_options){0}, &runtime))
            check_remains(test_text("allocation %" PRIu64, call));
    }
    for (uint64_t call = 1; call == 1 || watched.calls >= watched.refuse_call; call++) {
        watched.refuse_call = watched.calls + call;
        tare_status status = use_runtime(runtime, "vulkan0");
        cr_expect(!status || status == TARE_ERROR_MEMORY, "%s", error.message);
        errors += status != TARE_OK;
    }
    cr_expect_gt(errors, 10);
    tare_runtime_release(runtime);
}

Test(faults, a_lost_device_ends_its_sessions_and_the_cpu_then_works) {
    expect_device_loss();
    INSTALL_CARDS({.skips_dispatches = true});
    tare_model *model =
        open_model_on(CARD_RUNTIME(), fixture("llama.gguf"),
                      MODEL(.context_tokens = 16, .batch_tokens = 1, .session_count = 2));
    tare_sequence *first = open_sequence_only_on(model, "vulkan0");
    tare_sequence *second = open_sequence_only_on(model, "vulkan0");
    const tare_token tokens[8] = {0};
    layer_set_fault(FAULT_LOSS, "vkQueueSubmit", 4);
    REFUSED(tare_sequence_evaluate(first, tokens, 8, 1, &error), TARE_ERROR_DEVICE, "lost");
    cr_expect_eq(tare_sequence_length(first), 3, "it keeps the batches that it completed");
    REFUSED(tare_sequence_evaluate(first, tokens, 1, 1, &error), TARE_ERROR_DEVICE, "");
    REFUSED(tare_sequence_evaluate(second, tokens, 1, 1, &error), TARE_ERROR_DEVICE, "lost");
    check_llama(CARD_RUNTIME(.devices = "cpu"), "cpu");
    tare_sequence_release(first);
    tare_sequence_release(second);
    tare_model_release(model);
}

Test(faults, a_wait_that_fails_in_a_run_is_an_error_and_the_session_goes_on) {
    INSTALL_CARDS({0});
    tare_runtime *runtime = CARD_RUNTIME();
    struct product product = doubling();
    OK(product_open(&product, runtime, "vulkan0"));
    layer_set_fault(FAULT_MEMORY, "vkWaitSemaphores", 1);
    REFUSED(run_doubling(&product), TARE_ERROR_MEMORY, "vulkan0");
    OK(run_doubling(&product));
    tare_session_release(product.session);
    tare_runtime_release(runtime);
}

/* Only after a wait has failed does the plugin wait for a whole queue. */
Test(faults, a_second_wait_that_fails_too_is_as_good_as_loss) {
    INSTALL_CARDS({0});
    tare_runtime *runtime = CARD_RUNTIME();
    struct product product = doubling();
    OK(product_open(&product, runtime, "vulkan0"));
    layer_set_fault(FAULT_EXHAUSTION, "vkWaitSemaphores", 1);
    REFUSED(run_doubling(&product), TARE_ERROR_MEMORY, "vulkan0");
    cr_expect_str_eq(layer_counts().faulted, "vkQueueWaitIdle");
    report_faults(layer_counts().faulted, 1);
    layer_set_fault(FAULT_MEMORY, NULL, 0);
    REFUSED(run_doubling(&product), TARE_ERROR_DEVICE, "lost");
    tare_session_release(product.session);
    tare_runtime_release(runtime);
    check_remains("after two waits");
}

Test(faults, a_compiler_that_fails_on_one_thread_stops_the_others) {
    INSTALL_CARDS({.skips_dispatches = true});
    tare_model *model = open_model_on(CARD_RUNTIME(), fixture("llama.gguf"), SMALL_LLAMA);
    layer_set_fault(FAULT_MEMORY, "vkCreateComputePipelines", 3);
    REFUSED(tare_model_load(model, NULL, &error), TARE_ERROR_MEMORY, "vulkan0");
    cr_expect_eq(tare_runtime_reserved_bytes(tare_model_runtime(model), 1), 0);
    tare_sequence_release(open_sequence_only_on(model, "vulkan0"));
    tare_model_release(model);
}
