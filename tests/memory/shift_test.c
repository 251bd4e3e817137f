/* A long chat: any number of shifts, with flat memory. The cases at LLaMA 65B's true width take
 * minutes, and run only from scripts/test-long, which names their model in TARE_LLAMA_65B. */
#include "tests/memory/observe.h"

#include <stdlib.h>

MEMORY_SUITE(shift);

struct chat {
    const char *model, *device;
    uint32_t added_tokens; /* by its tokenizer, to a text */
    uint32_t context, shifts;
};

/* Returns the peak. Each shift makes room for half a context. The weights are read, since a mapped
 * embedding would grow with each new token that is looked up. */
static int64_t converse(struct chat chat, uint32_t shifts) {
    uint32_t new_tokens = (shifts - 1) * chat.context / 2 + 2;
    struct outcome outcome =
        TARE("run", chat.model, "-p", text_of_tokens(chat.context, chat.added_tokens), "--ctx",
             text_of("%u", chat.context), "-n", text_of("%u", new_tokens), "--shift",
             "--ignore-eos", "--no-mmap", "--temp", "0", ON(chat.device));
    check_no_allocation(outcome, new_tokens);
    const json_t *result = check_peak(outcome, 0);
    check_has_nodes(result, chat.device);
    cr_expect_eq(integer_at(result, "dropped_tokens"), shifts * chat.context / 2);
    return (int64_t)outcome.peak_bytes;
}

static void check_flat(struct chat chat) {
    preload_counter();
    int64_t first = converse(chat, 1);
    if (chat.shifts > 1)
        cr_expect_leq(converse(chat, chat.shifts), first + MIB);
}

static struct chat narrow(const char *device) {
    struct hollow shape = {300, 256, 688, 2, 2, 64, .lacks_head = true};
    return (struct chat){with_tokenizer(hollow_model(shape)), device, 1, 16, 200};
}

Test(shift, two_hundred_leave_memory_flat) {
    check_flat(narrow("cpu"));
}

Test(shift, two_hundred_leave_memory_flat_on_blas) {
    check_flat(narrow("blas"));
}

static struct chat true_width(const char *device, uint32_t context, uint32_t shifts) {
    const char *model = getenv("TARE_LLAMA_65B");
    if (!model)
        cr_skip_test("scripts/test-long runs this");
    return (struct chat){model, device, 0, context, shifts};
}

Test(shift, true_width_many_times) {
    check_flat(true_width("cpu", 16, 30));
}

Test(shift, true_width_at_the_full_context) {
    check_flat(true_width("cpu", 2048, 1));
}

Test(shift, true_width_on_blas) {
    check_flat(true_width("blas", 128, 1));
}
