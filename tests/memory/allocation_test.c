/* Once a sequence is open, nothing allocates or maps. */
#include "tests/memory/observe.h"

#include "support/numbers.h"

MEMORY_SUITE(allocation);

#define EXERCISE(...) SPAWN(.program = EXERCISE_PATH, .words = WORDS(__VA_ARGS__))

Test(allocation, the_counter_sees_every_way_to_get_memory) {
    static const char *const faults[] = {"malloc", "calloc", "realloc", "reallocarray", "memalign",
                                         "aligned_alloc", "posix_memalign", "valloc", "pvalloc",
                                         "mmap", "mmap64", "mremap", "brk", "sbrk",
                                         /* These allocate inside the C library, and inside tare. */
                                         "fopen", "pthread_create", "tare_sequence_prompt"};
    preload_counter();
    check_no_allocation(EXERCISE(FIXTURE("llama.gguf"), "cpu", "f16", "none"), 1);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct outcome outcome = EXERCISE(FIXTURE("llama.gguf"), "cpu", "f16", faults[i]);
        result_of(outcome);
        cr_expect_gt(counts_of(outcome).while_running, 0, "%s was not counted", faults[i]);
    }
}

static void exercise(const char *model, const char *device, const char *cache) {
    preload_counter();
    const json_t *result =
        check_no_allocation(EXERCISE(model, device_or_skip(device), cache), 1600);
    check_has_nodes(result, device);
    cr_expect_geq(integer_at(result, "shifts"), 3);
    cr_expect_gt(integer_at(result, "text_bytes"), 0);
}

Test(allocation, none_with_quantised_weights) {
    exercise(FIXTURE("quantised.gguf"), "cpu", "f16");
}

Test(allocation, none_with_quantised_weights_on_blas) {
    exercise(FIXTURE("quantised.gguf"), "blas", "f16");
}

Test(allocation, none_with_folded_weights_and_an_f32_cache) {
    exercise(FIXTURE("gpt2"), "cpu", "f32");
}

Test(allocation, none_with_folded_weights_on_blas) {
    exercise(FIXTURE("gpt2"), "blas", "f16");
}

Test(allocation, none_with_a_quantised_cache) {
    exercise(FIXTURE("llama.gguf"), "cpu", "q8_0");
}

static void use_the_command(const char *device) {
    const char *model = FIXTURE("llama.gguf"), *text = text_of_tokens(600, 1);
    device_or_skip(device);
    preload_counter();
#define RUN "run", model, "-p", text, "--ctx", "600", "--device", device, "--shift", "--ignore-eos"
    const json_t *result = check_no_allocation(
        TARE(RUN, "-n", "1000", "--repeat-penalty", "1.2", "--stop", "never said", "--json"), 1000);
    check_has_nodes(result, device);
    cr_expect_geq(integer_at(result, "dropped_tokens"), 3 * 300);

    struct outcome plain = TARE(RUN, "-n", "400", "--temp", "0");
    cr_expect(plain.status == 0 && plain.output_bytes > 0, "%s", plain.messages);
    cr_expect(counts_of(plain).steps == 400 && counts_of(plain).while_running == 0);

    check_no_allocation(
        TARE("score", model, "-p", text, "--ctx", "600", "--device", device, "--json"), 1);
}

Test(allocation, none_in_the_command) {
    use_the_command("cpu");
}

Test(allocation, none_in_the_command_on_blas) {
    use_the_command("blas");
}
