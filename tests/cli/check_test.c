/* tare check, on the CPU and on mock devices that are honest, choosy or faulty. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <stdlib.h>

TestSuite(check, .init = sandbox_enter, .fini = sandbox_leave);

#define MOCK (MOCK_FOLDER "/libtare-mock.so")

static const char *const devices[] = {"cpu", "card0"};

Test(check, honest_devices_pass_whether_or_not_the_host_reaches_their_buffers) {
    const json_t *cpu = TARE_JSON("check", "cpu", "--only", "rotary/");
    cr_expect_gt(integer_at(cpu, "passed"), 10);
    cr_expect_eq(integer_at(cpu, "failed") + integer_at(cpu, "skipped"), 0);
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        setenv("MOCK_DEVICE", devices[i], 1);
        const json_t *mock = TARE_JSON("check", MOCK, "--only", "rotary/");
        cr_expect_eq(integer_at(mock, "passed"), integer_at(cpu, "passed"));
        cr_expect_str_eq(string_at(json_array_get(member(mock, "cases"), 0), "device"), devices[i]);
    }
    cr_expect(strstr(TARE("check", MOCK, "--only", "copy/writes").output, "all graphs"));
}

Test(check, what_a_device_declines_is_skipped) {
    setenv("MOCK_DECLINES", "1", 1);
    const json_t *some = TARE_JSON("check", MOCK, "--only", "rotary/");
    cr_expect(integer_at(some, "passed") > 0 && integer_at(some, "skipped") > 0);
    struct outcome none = TARE("check", MOCK, "--only", "rotary/rotate", "--json");
    check_failure(none, 1, "ran none of the graphs");
    cr_expect_eq(integer_at(none.json, "passed") + integer_at(none.json, "failed"), 0);
}

Test(check, each_fault_is_found_in_each_case) {
    static const char *const faults[][2] = {{"wrong", "not within"},
                                            {"past-result", "wrote outside its results"},
                                            {"past-workspace", " of a workspace of "},
                                            {"crash", "ended: Killed"}};
    for (size_t i = 0; i < COUNT_OF(devices) * COUNT_OF(faults); i++) {
        const char *const *fault = faults[i % COUNT_OF(faults)];
        setenv("MOCK_DEVICE", devices[i / COUNT_OF(faults)], 1);
        setenv("MOCK_FAULT", fault[0], 1);
        struct outcome outcome = TARE("check", MOCK, "--only", "product/rounds", "--json");
        check_failure(outcome, 1, "graphs failed");
        cr_expect_eq(integer_at(outcome.json, "passed"), 0, "%s", outcome.output);
        const json_t *cases = member(outcome.json, "cases");
        cr_assert_eq(json_array_size(cases), 2);
        for (size_t c = 0; c < 2; c++)
            cr_expect(strstr(string_at(json_array_get(cases, c), "failure"), fault[1]), "%s",
                      outcome.output);
    }
}

Test(check, what_cannot_be_checked_is_refused) {
    check_failure(TARE("check"), 2, "needs a plugin");
    check_failure(TARE("check", "cpu", "--only", "nothing"), 2, "no case's name begins");
    check_failure(TARE("check", "absent", "--json"), 1, "there is no plugin 'absent'");
    check_failure(TARE("check", file_write("junk.so", "junk", 4)), 1, "junk.so");
    check_failure(TARE("check", TARE_BUILD_DIR "/lib/libtare.so"), 1, "does not export");
    setenv("TARE_CPU_ISA", "mmx", 1);
    check_failure(TARE("check", "cpu"), 1, "offers no device: TARE_CPU_ISA");
}
