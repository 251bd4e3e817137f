/* Placement, pins, costs, calibration and traces, with a mock card. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <stdlib.h>

TestSuite(devices, .init = sandbox_enter, .fini = sandbox_leave);

#define MODEL FIXTURE("llama.gguf")
#define REPLY "-p", "Hello", "-n", "3", "--temp", "0", "--ignore-eos"

static const char *write_text(const char *path, const char *text) {
    return file_write(path, text, strlen(text));
}

static void add_card(void) {
    setenv("TARE_PLUGIN_PATH", MOCK_FOLDER, 1);
}

static int64_t card_bytes(const json_t *result, const char *key) {
    const json_t *pools = member(result, "pools");
    for (size_t i = 0; i < json_array_size(pools); i++)
        if (strcmp(string_at(json_array_get(pools, i), "name"), "card0") == 0)
            return integer_at(json_array_get(pools, i), key);
    cr_assert_fail("there is no pool card0");
    return 0;
}

static double predicted(const json_t *result, const char *key) {
    return json_number_value(member(member(result, "predicted"), key));
}

static void expect_words(const char *text, const char *words) {
    cr_expect(strstr(text, words), "'%s' is not in: %s", words, text);
}

Test(devices, are_listed_with_their_costs_and_their_plugins_notes) {
    add_card();
    const char *costs = write_text("costs.json", "{\"card0\": {}, \"crad1\": {}}");
    struct outcome outcome = TARE("devices", "--costs", costs);
    expect_words(outcome.output, "(pool card0, given costs)");
    expect_words(outcome.output, "(pool host, default costs)");
    expect_words(outcome.output, "note: it only pretends");
    expect_words(outcome.messages, "describes 'crad1', but there is no such device");
    const json_t *first = json_array_get(member(TARE_JSON("devices"), "devices"), 0);
    cr_expect_str_eq(string_at(first, "costs"), "default");
}

#define PINS "--pin", "blk.1.ffn_[ud]*=cpu", "--pin", "blk.*=card0", "--pin", "*=cpu", "--ctx", "64"

Test(devices, the_plan_says_what_is_where) {
    add_card();
    struct outcome table = TARE("plan", MODEL, PINS, "--html", "plan.html");
    const char *lines[] = {"  layer 0\n", "  layer 1: ffn_down, ffn_up\n", " pipelines: estimate",
                           "  layer 1: attn_k, attn_norm, attn_output,", "by default costs"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect_words(table.output, lines[i]);
    expect_words(table.output, "  Copies ");
    expect_words(file_read("plan.html", NULL), "<td>layer 1: ffn_down, ffn_up\n");
    expect_words(file_read("plan.html", NULL), " pipelines: estimate</small>");

    const json_t *plan = TARE_JSON("plan", MODEL, PINS), *placement = member(plan, "placement");
    int64_t bytes = 0, counted = card_bytes(plan, "weights") + card_bytes(plan, "state");
    for (size_t i = 0; i < json_array_size(placement); i++)
        if (strcmp(string_at(json_array_get(placement, i), "memory"), "card0") == 0)
            bytes += integer_at(json_array_get(placement, i), "bytes");
    cr_expect(bytes <= counted && bytes > counted - 4096);
    cr_expect_gt(card_bytes(plan, "min_budget"), bytes);
    cr_expect_eq(card_bytes(plan, "pipelines"), 1000 * card_bytes(plan, "pipeline_count"));
    cr_expect_gt(integer_at(member(plan, "copied_bytes_per_token"), "decode"), 0);
    cr_expect(json_equal(member(TARE_JSON("run", MODEL, REPLY, PINS), "tokens"),
                         member(TARE_JSON("run", MODEL, REPLY, "--device", "cpu"), "tokens")));
    expect_words(TARE("plan", MODEL, "--device", "card0").output, "  layers 0-1\n");
}

Test(devices, may_be_excluded_and_then_say_why_they_are_idle) {
    add_card();
    setenv("TARE_DEVICES", "card0", 1);
    cr_expect_gt(integer_at(member(TARE_JSON("plan", MODEL, "--exclude", "x"), "nodes"), "card0"),
                 0);
    const json_t *plan = TARE_JSON("plan", MODEL, "--exclude", "card0");
    cr_expect_null(json_object_get(member(plan, "nodes"), "card0"));
    expect_words(string_at(member(plan, "idle"), "card0"), "excluded");
    expect_words(TARE("plan", MODEL, "--budget", "card0=1KB").output, "Idle     card0: what it");
    check_failure(TARE("plan", MODEL, "--device", "cpu", "--exclude", "cpu"), 2, "both named and");
}

Test(devices, bad_pins_are_refused) {
    check_failure(TARE("plan", MODEL, "--pin", "blk.*"), 2, "a pattern");
    check_failure(TARE("plan", MODEL, "--pin", "=cpu"), 2, "a pattern");
    check_failure(TARE("plan", MODEL, "--pin", "block.*=cpu"), 2, "matches the name of no");
    check_failure(TARE("plan", MODEL, "--pin", "*=card9"), 1, "card9");
}

Test(devices, a_run_reports_its_settled_plan_and_what_moved) {
    add_card();
    const json_t *plan = TARE_JSON("plan", MODEL, "--device", "card0");
    const char *budget = text_of("card0=%lld", (long long)card_bytes(plan, "total"));
    struct outcome same = TARE("run", MODEL, REPLY, "--device", "card0", "--budget", budget, "-v");
    expect_words(same.messages, " pipelines: counted");
    cr_expect_null(strstr(same.messages, "moved"));

    setenv("MOCK_PIPELINE_BYTES", "50000", 1);
    struct outcome moved =
        TARE("run", MODEL, REPLY, "--device", "card0", "--budget", budget, "--json");
    const json_t *run = result_of(moved);
    expect_words(moved.messages, "of weights and cache moved off it");
    cr_expect_eq(card_bytes(run, "pipelines"), 50000 * card_bytes(run, "pipeline_count"));
    cr_expect(card_bytes(run, "total") > 0 &&
              card_bytes(run, "total") <= card_bytes(plan, "total"));
}

/* Every figure that a run on one device depends on, all slower by one factor. */
static const char *cpu_costs(int factor) {
    double rate = 1e9 / factor, seconds = 1e-6 * factor;
    return write_text(
        "costs.json",
        text_of("\xEF\xBB\xBF{\"cpu\": {\"launch_seconds\": %g, \"node_seconds\": %g,\r\n"
                "\"bytes_per_second\": %g, \"attention_bytes_per_second\": %g,\r\n"
                "\"attention_operations_per_second\": %.0f, \"product_bytes_per_second\": %g,\r\n"
                "\"product_operations_per_second\": {\"default\": %g, \"f16\": %g}}}\r\n",
                seconds, seconds, rate, rate, rate, rate, rate, 2 * rate));
}

Test(devices, given_costs_decide_the_prediction_and_the_device) {
    const json_t *fast = TARE_JSON("plan", MODEL, "--device", "cpu", "--costs", cpu_costs(1));
    const json_t *slow = TARE_JSON("plan", MODEL, "--device", "cpu", "--costs", cpu_costs(4));
    cr_expect_float_eq(predicted(fast, "decode_tps") / predicted(slow, "decode_tps"), 4, 1e-3);
    cr_expect_float_eq(predicted(fast, "prefill_tps") / predicted(slow, "prefill_tps"), 4, 1e-3);
    cr_expect_str_eq(string_at(member(slow, "costs"), "cpu"), "given");

    const char *const *words = WORDS("bench", MODEL, "--device", "cpu", "--costs", "costs.json",
                                     "--prefill", "0", "--decode", "2", "--repeat", "1");
    const json_t *plan =
        TARE_JSON("plan", MODEL, "--device", "cpu", "--costs", "costs.json", "--ctx", "2");
    expect_words(SPAWN(.words = words).output, text_of(" %.2f\n", predicted(plan, "decode_tps")));

    add_card();
    cr_expect(json_object_get(member(TARE_JSON("plan", MODEL, "--costs", cpu_costs(100)), "nodes"),
                              "card0"));
    write_text("costs.json", "{\"card0\": {\"launch_seconds\": 10}}");
    expect_words(
        string_at(member(TARE_JSON("plan", MODEL, "--costs", "costs.json"), "idle"), "card0"),
        "faster");
}

Test(devices, bad_costs_are_refused_with_the_place) {
    static const char *const files[][2] = {
        {"{\"cpu\": {\"bandwidth\": 1}}", "cpu: unknown key 'bandwidth'; the keys are launch_"},
        {"{\"cpu\": {\"product_bytes_per_second\": {\"q9\": 1}}}", "second: unknown key 'q9'"},
        {"{\"cpu\": {\"product_bytes_per_second\": {\"f16\": 0}}}", "f16: it must be a number"},
        {"{\"cpu\": {\"node_seconds\": \"3us\"}}", "node_seconds: it must be a number"},
        {"{\"cpu\": {\"node_seconds\": {}}}", "node_seconds: it must be a number"},
        {"{\"node_seconds\": 1}", "a device's name must be followed"},
        {"{\"cpu\": {},\n\"cpu\": {}}", "line 2"},
        {"[]", "must be an object"},
        {"", "is not JSON"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        check_failure(TARE("plan", MODEL, "--costs", write_text("c", files[i][0])), 1, files[i][1]);
    check_failure(TARE("plan", MODEL, "--costs", "absent"), 1, "costs in absent: No such file");
    check_failure(TARE("plan", MODEL, "--costs", "/dev/zero"), 1, "over the limit");
}

static bool calibrates(struct outcome outcome) {
    cr_assert_eq(outcome.status, 0, "%s", outcome.messages);
    return strstr(outcome.messages, "measuring");
}

#define RUN_ON_CPU "run", MODEL, REPLY, "--device", "cpu", "--json"

Test(devices, the_first_run_calibrates_in_another_process) {
    struct outcome without = TARE(RUN_ON_CPU);
    unsetenv("TARE_CACHE");
    cr_expect_not(calibrates(TARE("plan", MODEL)));
    cr_expect_not(calibrates(TARE(RUN_ON_CPU, "--costs", cpu_costs(1))));
    struct outcome first = TARE(RUN_ON_CPU);
    cr_expect(calibrates(first));
    cr_expect_str_eq(string_at(member(result_of(first), "costs"), "cpu"), "measured");
    /* A calibration holds at least 48 MiB. */
    cr_expect_lt(first.peak_bytes, without.peak_bytes + (24 << 20));
    cr_expect_not(calibrates(TARE(RUN_ON_CPU)));

    struct outcome printed = TARE("calibrate", "--missing", "--device", "cpu", "--json");
    cr_expect_eq(json_object_size(result_of(printed)), 1);
    const json_t *given = TARE_JSON(RUN_ON_CPU, "--costs", write_text("c", printed.output));
    cr_expect_float_eq(predicted(given, "decode_tps") / predicted(first.json, "decode_tps"), 1,
                       1e-6);
    cr_expect_float_eq(predicted(given, "prefill_tps") / predicted(first.json, "prefill_tps"), 1,
                       1e-6);
    expect_words(TARE("calibrate", "--missing", "--device", "cpu").output, "other products");
    cr_expect_not(json_equal(TARE_JSON("calibrate", "--device", "cpu"), printed.json));
}

Test(devices, a_calibration_that_would_be_lost_or_has_no_room_is_not_repeated) {
    setenv("TARE_CACHE", text_of("%s/cache", write_text("file", "")), 1);
    cr_expect_not(calibrates(TARE(RUN_ON_CPU)));
    unsetenv("TARE_CACHE");
    struct outcome cramped = TARE(RUN_ON_CPU, "--budget", "host=64MiB");
    expect_words(cramped.messages, "too small to calibrate in");
    cr_expect_str_eq(string_at(member(result_of(cramped), "costs"), "cpu"), "default");
    cr_expect_not(calibrates(TARE(RUN_ON_CPU, "--budget", "host=64MiB")));
    cr_expect_eq(TARE("calibrate", "--budget", "host=64MiB").status, 1);
}

static double real_at(const json_t *object, const char *key) {
    return json_real_value(member(object, key));
}

Test(devices, a_trace_has_every_node_twice_in_lanes_that_never_overlap) {
    add_card();
    const json_t *run = TARE_JSON("run", MODEL, "-n", "3", "--ignore-eos", "--batch", "1", PINS,
                                  "--trace", "trace.json");
    json_t *trace = json_load_file("trace.json", JSON_REJECT_DUPLICATES, NULL);
    const json_t *events = member(trace, "traceEvents");
    static double ends[4096];
    static bool is_named[COUNT_OF(ends)];
    int64_t nodes[3] = {0}, copied_bytes = 0, tokens = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i), *args = json_object_get(event, "args");
        int64_t process = integer_at(event, "pid"), lane = integer_at(event, "tid");
        cr_assert((process == 1 || process == 2) && lane < (int64_t)COUNT_OF(ends));
        if (strcmp(string_at(event, "ph"), "M") == 0) {
            is_named[lane] = true;
            continue;
        }
        cr_assert(is_named[lane] && real_at(event, "ts") > ends[lane] - 1e-4);
        ends[lane] = real_at(event, "ts") + real_at(event, "dur");
        tokens += !args;
        if (args)
            cr_assert_float_eq(real_at(event, "dur"),
                               real_at(args, process == 1 ? "measured_us" : "predicted_us"), 2e-3);
        nodes[process] += json_integer_value(json_object_get(args, "nodes"));
        copied_bytes += process == 1 ? json_integer_value(json_object_get(args, "bytes")) : 0;
    }
    json_decref(trace);
    const json_t *placed = member(run, "nodes");
    cr_expect_eq(tokens, 3);
    cr_expect_eq(nodes[1], 3 * (integer_at(placed, "cpu") + integer_at(placed, "card0")));
    cr_expect_eq(nodes[2], nodes[1]);
    cr_expect_eq(copied_bytes, 3 * integer_at(member(run, "copied_bytes_per_token"), "decode"));
    check_failure(TARE("run", MODEL, REPLY, "--trace", "/dev/full"), 1, "No space left");
    check_failure(TARE("run", MODEL, REPLY, "--trace", "absent/t"), 1, "cannot write absent/t");
}
