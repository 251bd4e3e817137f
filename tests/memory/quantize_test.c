/* A float checkpoint that is larger than the budget, quantised while it loads. */
#include "tests/memory/observe.h"

MEMORY_SUITE(quantize);

/* The embedding alone is 62.5 MiB of F16. */
static const struct hollow shape = {64000, 512, 2048, 2, 8, .context = 16, .lacks_head = true};

static void run_as_planned(const char *folder, const char *device, const char *option) {
    const char *model = with_tokenizer(folder);
    device_or_skip(device);
    const json_t *plan = result_of(
        TARE("plan", model, "--quantize=q4_k", "-t2", "--device", device, "--json", option));
    int64_t total = host_bytes(plan, "total");
    cr_assert_lt(total, 2 * shape.vocabulary * shape.width);
    const char *budget = text_of("--budget=host=%lld", (long long)total);
    cr_expect_eq(TARE("run", model, budget, "-t2", "--device", device, option).status, 3);
    struct outcome outcome = TARE("run", model, budget, "--quantize=q4_k", "-t2", "-n2", "--device",
                                  device, "--json", option);
    check_has_nodes(check_peak(outcome, 0), device);
    cr_expect_leq((int64_t)outcome.peak_bytes, total);
}

Test(quantize, runs_in_less_than_the_embedding_takes) {
    run_as_planned(hollow_model(shape), "cpu", NULL);
}

Test(quantize, does_so_with_transposed_weights_and_no_mapping) {
    run_as_planned(hollow_gpt2(shape), "cpu", "--no-mmap");
}

Test(quantize, does_so_with_blas) {
    run_as_planned(hollow_model(shape), "blas", NULL);
}
