#include "tests/models/formats/opening.h"

#include <locale.h>
#include <math.h>

static void begin(void) {
    begin_files();
    write_bytes("model.safetensors", "\x02\0\0\0\0\0\0\0{}", 10);
}

TestSuite(json, .init = begin, .fini = end_files);

static struct checkpoint *with_config(const char *text) {
    write_text("config.json", text);
    return opened(".");
}

static tare_status try_config(const char *text) {
    write_text("config.json", text);
    return try_open(".");
}

/* `before`, a byte many times, and `after`, in a buffer that the next call reuses. */
static const char *padded(const char *before, char byte, size_t count, const char *after) {
    static char text[6 << 20];
    char *padding = stpcpy(text, before);
    memset(padding, byte, count);
    memcpy(padding + count, after, strlen(after) + 1);
    return text;
}

Test(json, reads_what_python_and_windows_write) {
    struct checkpoint *checkpoint = with_config(
        "\xEF\xBB\xBF{\r\n \"limit\": [NaN, Infinity, -Infinity, 0E0, 1E-05],\r\n"
        " \"NaN\": \"\\\" Infinity E\\\\\", \"face\": \"\\ud83d\\ude00\",\"z\":NaN}\r\n");
    const struct value *limit = checkpoint_setting(checkpoint, "limit");
    cr_assert(isnan(limit->items[0].real) && isnan(checkpoint_setting(checkpoint, "z")->real));
    cr_assert(limit->items[1].real == INFINITY && limit->items[2].real == -INFINITY);
    cr_assert(limit->items[3].real == 0 && limit->items[4].real == 1e-5);
    cr_assert(value_equals(checkpoint_setting(checkpoint, "NaN"), "\" Infinity E\\"));
    cr_assert(value_equals(checkpoint_setting(checkpoint, "face"), "\xF0\x9F\x98\x80"));
    checkpoint_close(checkpoint);
}

Test(json, reads_values_across_the_end_of_a_chunk) {
    for (size_t spaces = 65536 - 50; spaces < 65536; spaces++) {
        struct checkpoint *checkpoint =
            with_config(padded("{", ' ', spaces, "\"a\":[Infinity,\"\\\"N\",NaN,123456,true]}"));
        const struct value *items = checkpoint_setting(checkpoint, "a")->items;
        CHECK(isinf(items[0].real) && value_equals(&items[1], "\"N") && isnan(items[2].real));
        CHECK(items[3].integer == 123456 && items[4].boolean);
        checkpoint_close(checkpoint);
    }
}

Test(json, reads_numbers_alike_in_any_locale) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        cr_skip_test("no locale with a decimal comma is installed");
    struct checkpoint *checkpoint = with_config("{\"a\": 1.5}");
    cr_assert_eq(checkpoint_setting(checkpoint, "a")->real, 1.5);
    checkpoint_close(checkpoint);
}

Test(json, looks_settings_up_by_path_and_kind) {
    write_text("generation_config.json", "{\"eos_token_id\": [4, 5]}");
    struct checkpoint *c =
        with_config("{\"n\": 1, \"n\": 4096.0, \"none\": null, \"big\": 9223372036854775808,"
                    " \"bad\": NaN, \"rope\": {\"type\": \"yarn\", \"factor\": 8, \"on\": true}}");
    tare_error *error = &test.error;
    int64_t integer = 7;
    double real;
    bool truth;
    const char *text;
    SUCCEEDS(checkpoint_integer(c, "none", SETTING_OPTIONAL, 0, 1, &integer, error));
    cr_assert_eq(integer, 7);
    SUCCEEDS(checkpoint_integer(c, "n", SETTING_REQUIRED, 0, 4096, &integer, error));
    SUCCEEDS(checkpoint_real(c, "rope.factor", SETTING_REQUIRED, &real, error));
    SUCCEEDS(checkpoint_boolean(c, "rope.on", SETTING_REQUIRED, &truth, error));
    SUCCEEDS(checkpoint_string(c, "rope.type", SETTING_REQUIRED, &text, error));
    cr_assert(integer == 4096 && real == 8 && truth && strcmp(text, "yarn") == 0);
    cr_assert_eq(value_natural(value_item(checkpoint_generation_setting(c, "eos_token_id"), 1)), 5);

    FAILS(checkpoint_integer(c, "n", SETTING_OPTIONAL, 1, 9, &integer, error), TARE_ERROR_FORMAT,
          "'n' in config.json is 4096, but must be from 1 to 9");
    FAILS(checkpoint_integer(c, "big", SETTING_OPTIONAL, INT64_MIN, INT64_MAX, &integer, error),
          TARE_ERROR_FORMAT, "is not an integer");
    FAILS(checkpoint_real(c, "bad", SETTING_OPTIONAL, &real, error), TARE_ERROR_FORMAT, "finite");
    FAILS(checkpoint_boolean(c, "n", SETTING_OPTIONAL, &truth, error), TARE_ERROR_FORMAT,
          "true or");
    FAILS(checkpoint_string(c, "rope", SETTING_OPTIONAL, &text, error), TARE_ERROR_FORMAT,
          "string");
    FAILS(checkpoint_string(c, "n.inner", SETTING_REQUIRED, &text, error), TARE_ERROR_FORMAT,
          "config.json lacks 'n.inner'");
    checkpoint_close(c);
}

Test(json, says_what_is_wrong) {
    FAILS(try_config("{\n\"a\": 1,\n}"), TARE_ERROR_FORMAT,
          "config.json: is not valid JSON at line 3");
    FAILS(try_config("{} {}"), TARE_ERROR_FORMAT, "is not valid JSON at line 1");
    FAILS(try_config("[1]"), TARE_ERROR_FORMAT, "holds no JSON object");
    FAILS(try_config(" \n"), TARE_ERROR_FORMAT, "holds no JSON object");
    FAILS(try_config("\xEF\xBB\xBF"), TARE_ERROR_FORMAT, "holds no JSON object");
    FAILS(try_config("\xFF\xFE{"), TARE_ERROR_FORMAT, "is UTF-16 text");
    static const char whole[] = "{\"a\": [1.5, true, Infinity, NaN], \"b\": {\"c\": \"\\u00e9\"}}";
    for (size_t length = 1; length < sizeof whole - 1; length++) {
        write_bytes("config.json", whole, length);
        FAILS(try_open("."), TARE_ERROR_FORMAT, "config.json: is ");
        CHECK(strchr("InfinityNa", whole[length - 1]) || strstr(test.error.message, "cut short"),
              "%s", test.error.message);
    }
}

Test(json, has_limits) {
    FAILS(try_config(padded("{\"a\":", '[', 100000, "")), TARE_ERROR_FORMAT, "nested deeper");
    FAILS(try_config(padded("{\"a\":", '1', 1000, "}")), TARE_ERROR_FORMAT, "number longer");
    FAILS(try_config(padded("{\"a\":\"", 'x', 5 << 20, "\"}")), TARE_ERROR_FORMAT, "string longer");
    SUCCEEDS(try_config(padded("{\"a\":\"\\n", 'x', 200000, "\"}")));
    refuse_each_allocation(try_open, ".");
    cr_assert_eq(truncate("config.json", 1 << 30), 0);
    FAILS(try_open("."), TARE_ERROR_FORMAT, "larger than the limit of 256.0 MiB");
}
