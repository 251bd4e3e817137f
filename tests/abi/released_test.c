/* A program and a plugin that were built against the released headers, on today's libraries. */
#include "tests/cli/spawn.h"

#include <stdlib.h>

TestSuite(released, .init = sandbox_enter, .fini = sandbox_leave);

static struct outcome run_program(const char *devices) {
    setenv("TARE_PLUGIN_PATH", RELEASED_PLUGIN_FOLDER, 1);
    setenv("TARE_DEVICES", devices, 1);
    return SPAWN(WORDS(FIXTURE("llama.gguf")), .program = RELEASED_PROGRAM);
}

static void expect_output(struct outcome outcome, const char *words) {
    cr_assert_eq(outcome.status, 0, "%s", outcome.messages);
    cr_expect(strstr(outcome.output, words), "'%s' is not in: %s", words, outcome.output);
}

static void expect_the_plugin_to_work(void) {
    struct outcome outcome = run_program("released");
    expect_output(outcome, "released runs 1\n");
    expect_output(outcome, "result -1 4 -3\n");
}

static void expect_it_to_be_passed_over(const char *reason) {
    struct outcome outcome = run_program("released");
    cr_expect(outcome.status == EXIT_FAILURE && strstr(outcome.messages, reason), "%s",
              outcome.messages);
    expect_output(run_program("cpu"), "result -1 4 -3\n");
}

Test(released, the_program_draws_what_todays_command_does) {
    const json_t *tokens = member(TARE_JSON("run", FIXTURE("llama.gguf"), "-p", "Once", "-n", "8",
                                            "--ctx", "32", "--temp", "0", "--ignore-eos"),
                                  "tokens");
    const char *line = "tokens";
    for (size_t i = 0; i < json_array_size(tokens); i++)
        line = text_of("%s %d", line, (int)json_integer_value(json_array_get(tokens, i)));
    expect_output(run_program("cpu"), text_of("result -1 4 -3\n%s\n", line));
}

Test(released, the_plugin_runs_its_node) {
    expect_the_plugin_to_work();
}

Test(released, a_plugin_with_longer_structs_does_too) {
    setenv("ABI_PLUGIN_NEWER", "1", 1);
    expect_the_plugin_to_work();
}

Test(released, a_plugin_that_also_speaks_later_versions_does_too) {
    setenv("ABI_PLUGIN_VERSIONS", "1 1000", 1);
    expect_the_plugin_to_work();
}

Test(released, a_plugin_of_later_versions_alone_is_passed_over) {
    setenv("ABI_PLUGIN_VERSIONS", "999 1000", 1);
    expect_it_to_be_passed_over("no version in common");
    setenv("ABI_PLUGIN_INSISTS", "1", 1);
    expect_it_to_be_passed_over("plugin version 1000");
}
