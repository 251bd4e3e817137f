/* tare plan and devices, and budgets across the commands. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <stdlib.h>

TestSuite(plan, .init = sandbox_enter, .fini = sandbox_leave);

#define MODEL FIXTURE("llama.gguf")

static const char *budget(int64_t bytes) {
    return text_of("--budget=host=%lld", (long long)bytes);
}

static void check_plan_keys(const json_t *result) {
    static const char *const lines[] = {"weights", "state",     "activations", "workspace",
                                        "staging", "pipelines", "overhead"};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        sum += host_bytes(result, lines[i]);
    cr_expect_eq(sum, host_bytes(result, "total"));
    cr_expect(host_bytes(result, "min_budget") <= sum && sum <= host_bytes(result, "budget"));
    cr_expect_eq(integer_at(result, "context"), 200);
    cr_expect_eq(integer_at(result, "batch"), 7);
    cr_expect_gt(integer_at(member(result, "nodes"), "cpu"), 0);
    /* Keys and values of 2 layers, each 2 heads of 32 F32 values; then alignment. */
    int64_t cache_bytes = INT64_C(200) * 2 * 2 * 2 * 32 * 4, state = host_bytes(result, "state");
    cr_expect(state >= cache_bytes && state < cache_bytes + cache_bytes / 2);
}

#define SIZES "--ctx", "200", "--batch", "7", "--cache", "f32", "--device", "cpu", "-t", "1"

Test(plan, every_command_reports_the_plan) {
    const json_t *plan = TARE_JSON("plan", MODEL, SIZES);
    const json_t *run = TARE_JSON("run", MODEL, SIZES, "-p", "Hello", "-n", "2");
    check_plan_keys(plan);
    check_plan_keys(run);
    check_plan_keys(TARE_JSON("score", MODEL, SIZES, "-p", "Hello", "--no-mmap"));
    cr_expect_eq(host_bytes(run, "total"), host_bytes(plan, "total"));
    cr_expect(json_is_true(member(plan, "fits")));
    cr_expect_eq(integer_at(plan, "max_context"), 2048);
    cr_expect_eq(integer_at(plan, "threads"), 1);
    cr_expect_geq(integer_at(plan, "arena_bytes"), integer_at(plan, "arena_lower_bound_bytes"));
    cr_expect_eq(integer_at(plan, "tile_rows"), 0);
}

Test(plan, the_smallest_budget_runs_and_a_byte_less_is_refused) {
    int64_t least = host_bytes(TARE_JSON("plan", MODEL), "min_budget");
    struct outcome tight =
        TARE("run", MODEL, budget(least), "-p", "Hello", "-n", "5", "--temp", "0");
    cr_expect_eq(tight.status, 0, "%s", tight.messages);
    cr_expect(strstr(tight.messages, "to fit the budget"), "%s", tight.messages);
    TARE_JSON("run", MODEL, budget(least), "-n", "1000000", "--ignore-eos");
    TARE_JSON("score", MODEL, budget(least), "-p", "Hello");

    const char *words = text_of("%lld bytes", (long long)least);
    check_failure(TARE("run", MODEL, budget(least - 1), "-p", "Hello"), 3, words);
    check_failure(TARE("run", MODEL, budget(least - 1), "--json"), 3, "pool host");
    check_failure(TARE("score", MODEL, budget(least - 1), "-p", "Hello"), 3, words);
    check_failure(TARE("bench", MODEL, budget(least - 1)), 3, "pool host");
}

Test(plan, a_plan_that_does_not_fit_is_still_printed) {
    struct outcome outcome = TARE("plan", MODEL, budget(1000), "--json");
    check_failure(outcome, 3, "smallest budget");
    cr_expect(json_is_false(member(outcome.json, "fits")));
    cr_expect_eq(integer_at(outcome.json, "max_context"), 0);
    cr_expect_eq(host_bytes(outcome.json, "total"), host_bytes(outcome.json, "min_budget"));
    struct outcome table = TARE("plan", MODEL, budget(1000));
    check_failure(table, 3, "smallest budget");
    cr_expect(strstr(table.output, "DOES NOT FIT"));
}

Test(plan, the_longest_context_is_the_last_that_fits) {
    const char *limit = budget(host_bytes(TARE_JSON("plan", MODEL, "--ctx", "900"), "min_budget"));
    const json_t *longest = TARE_JSON("plan", MODEL, limit, "--ctx", "max");
    int context = (int)integer_at(longest, "context");
    cr_expect(context >= 900 && context < 1000 && context == integer_at(longest, "max_context"));
    check_failure(TARE("run", MODEL, limit, "--ctx", text_of("%d", context + 1)), 3,
                  text_of("is %d tokens", context));
}

Test(plan, a_very_long_text_is_counted) {
    static char text[1 << 20];
    memset(text, 'a', sizeof text);
    const json_t *with = TARE_JSON("plan", MODEL, "-f", file_write("text", text, sizeof text));
    cr_expect_gt(host_bytes(with, "overhead"),
                 host_bytes(TARE_JSON("plan", MODEL), "overhead") + (int64_t)sizeof text);
    check_failure(TARE("run", MODEL, "-f", "text"), 4, "text of 1.0 MiB is far longer");
}

Test(plan, the_page_is_whole_and_names_stay_text) {
    const char *name = file_copy(MODEL, "<script>a&b'\".gguf");
    struct outcome outcome = TARE("plan", name, "--budget", "host=64MiB", "--html", "plan.html");
    cr_assert_eq(outcome.status, 0);
    const char *page = file_read("plan.html", NULL);
    const char *present[] = {"<h1>&#60;script&#62;a&#38;b&#39;&#34;.gguf</h1>", "of 64.0 MiB",
                             "<div class=weights", "<path class=leader", "</svg>\n</html>\n"};
    for (size_t i = 0; i < COUNT_OF(present); i++)
        cr_expect(strstr(page, present[i]), "%s", present[i]);
    const char *absent[] = {"<script", "src=", "href=", "url(", "=nan", "=-nan", "=inf"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        cr_expect_null(strstr(page, absent[i]), "%s", absent[i]);
    check_failure(TARE("plan", MODEL, "--html", "/dev/full"), 1, "No space left");
    check_failure(TARE("plan", MODEL, "--html", "absent/plan.html"), 1, "absent/plan.html");
}

Test(plan, devices_says_why_a_plugin_was_passed_over) {
    file_write("plugins/libtare-broken.so", "junk", 4);
    char folder[4096];
    setenv("TARE_PLUGIN_PATH", realpath("plugins", folder), 1);
    const json_t *result = TARE_JSON("devices");
    bool has_cpu = false, has_reason = false;
    const json_t *devices = member(result, "devices"), *plugins = member(result, "plugins");
    for (size_t i = 0; i < json_array_size(devices); i++)
        has_cpu |= strcmp(string_at(json_array_get(devices, i), "name"), "cpu") == 0;
    for (size_t i = 0; i < json_array_size(plugins); i++) {
        const json_t *plugin = json_array_get(plugins, i);
        if (strcmp(string_at(plugin, "name"), "broken") == 0)
            has_reason = json_is_false(member(plugin, "used")) && *string_at(plugin, "reason");
    }
    cr_expect(has_cpu && has_reason);
    cr_expect_gt(host_bytes(result, "budget"), 0);
    cr_expect(strstr(TARE("devices").output, "passed over: "));
}
