/* How plans grow with the context and the layers, on the shape of LLaMA 65B. */
#include "tests/memory/observe.h"

MEMORY_SUITE(growth);

static const char *llama_65b(uint64_t layers) {
    return hollow_model(
        (struct hollow){32000, 8192, 22016, layers, 64, 1 << 20, .lacks_head = false});
}

/* Activations plus workspace. */
static int64_t working_bytes(const char *model, const char *device, int context) {
    const json_t *plan = TARE_JSON("plan", model, "--ctx", text_of("%d", context), "--batch", "512",
                                   "--device", device_or_skip(device), "--budget", "host=1TiB");
    check_has_nodes(plan, device);
    return host_bytes(plan, "activations") + host_bytes(plan, "workspace");
}

/* Scores or a mask for one batch would take at least 512 bytes for each token of context. */
static void check_contexts(const char *device) {
    const char *model = llama_65b(2);
    int64_t shortest = working_bytes(model, device, 2048);
    for (int context = 8192; context <= 1 << 20; context *= 8)
        cr_expect_leq(working_bytes(model, device, context), shortest + 64 * context);
}

Test(growth, working_memory_hardly_depends_on_the_context) {
    check_contexts("cpu");
}

Test(growth, working_memory_hardly_depends_on_the_context_on_blas) {
    check_contexts("blas");
}

/* So the long tests, which run a few layers, speak for all 80. */
Test(growth, working_memory_does_not_depend_on_the_layers) {
    cr_expect_eq(working_bytes(llama_65b(80), "cpu", 2048),
                 working_bytes(llama_65b(3), "cpu", 2048));
}

Test(growth, planning_reads_no_weight_and_packs_tightly) {
    struct outcome outcome =
        TARE("plan", llama_65b(80), "--ctx", "2048", "--budget", "host=1TiB", "--json");
    const json_t *plan = result_of(outcome);
    cr_expect_gt(host_bytes(plan, "weights"), INT64_C(130000000000));
    cr_expect_lt(outcome.peak_bytes, 100 * MIB);
    cr_expect_leq(integer_at(plan, "arena_bytes") * 100,
                  integer_at(plan, "arena_lower_bound_bytes") * 101);
}
