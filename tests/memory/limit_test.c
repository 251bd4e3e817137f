/* Under a real limit on address space, the command lowers its plan or refuses. */
#include "tests/memory/observe.h"

MEMORY_SUITE(limit);

enum { CONTEXT = 8192, DOES_NOT_FIT = 3 };

/* A spin ends at the limit on processor time. */
static struct outcome run_within(const char *kind, int64_t bytes, const char *model,
                                 const char *device, const char *option) {
    const char *script =
        text_of("ulimit -t 20 && ulimit %s %lld && exec \"$@\"", kind, (long long)bytes / 1024);
    const char *command = TARE_COMMAND;
    return SPAWN(.program = "/bin/sh",
                 .words = WORDS("-c", script, "sh", command, "run", model, "-p", "some text", "-n",
                                "2", "-t", "2", "--device", device, "--json", option));
}

/* From too little for the weights to enough for the default context on the device. */
static void sweep(const char *kind, const char *device, const char *option) {
    struct hollow shape = {32000, 256, 512, 4, 4, CONTEXT, .lacks_head = true};
    const char *model = with_tokenizer(hollow_model(shape));
    device_or_skip(device);
    unsigned refused = 0, lowered = 0;
    for (int64_t bytes = 16 * MIB; bytes < 1024 * MIB; bytes += MIB * 5 / 4) {
        struct outcome outcome = run_within(kind, bytes, model, device, option);
        if (outcome.status == DOES_NOT_FIT && !lowered) {
            check_failure(outcome, DOES_NOT_FIT, text_of("ulimit %s", kind));
            refused++;
            continue;
        }
        cr_assert_eq(outcome.status, 0, "status %d within %.2f MiB: %s", outcome.status,
                     (double)bytes / MIB, outcome.messages);
        const json_t *result = result_of(outcome);
        if (integer_at(result, "context") < CONTEXT) {
            cr_expect(strstr(outcome.messages, "instead of 8192"), "%s", outcome.messages);
            lowered++;
        } else if (json_object_get(member(result, "nodes"), device)) {
            cr_expect(refused && lowered, "%u refused, %u lowered", refused, lowered);
            return;
        }
    }
    cr_assert_fail("no limit was enough");
}

Test(limit, on_address_space) {
    sweep("-v", "cpu", NULL);
}

Test(limit, on_address_space_with_blas) {
    sweep("-v", "blas", NULL);
}

Test(limit, on_data_with_weights_that_are_read) {
    sweep("-d", "cpu", "--no-mmap");
}
