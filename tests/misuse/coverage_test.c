#include "tests/models/harness.h"

#include <glob.h>
#include <regex.h>

TestSuite(coverage, .fini = end_test);

/* Called inside one of the macros of arguments.h, or with nothing but null. */
static bool is_spoiled_in(const char *tests, const char *name) {
    regex_t call;
    const char *pattern =
        test_text("(REFUSES|NOTHING)[(][[:space:]]*%s[(]|%s[(](NULL|[)])", name, name);
    cr_assert_eq(regcomp(&call, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool is_found = regexec(&call, tests, 0, NULL, 0) == 0;
    regfree(&call);
    return is_found;
}

/* tests/abi/symbols checks that the libraries export what the headers declare, and no more. */
Test(coverage, each_public_function_gets_spoiled_arguments) {
    const char *tests = test_text("%s%s", read_file(TARE_SOURCE_DIR "/tests/misuse/runtime_test.c"),
                                  read_file(TARE_SOURCE_DIR "/tests/misuse/models_test.c"));
    glob_t headers;
    cr_assert_eq(glob(TARE_SOURCE_DIR "/api/tare/*.h", 0, NULL, &headers), 0);
    int count = 0;
    for (size_t i = 0; i < headers.gl_pathc; i++) {
        for (const char *at = read_file(headers.gl_pathv[i]); (at = strstr(at, "\nTARE_API "));) {
            const char *name = at = strchr(at, '(');
            while (!strchr(" *\n", name[-1]))
                name--;
            name = test_text("%.*s", (int)(at - name), name);
            cr_expect(is_spoiled_in(tests, name) || strcmp(name, "tare_plugin_open") == 0,
                      "%s is not among them", name);
            count++;
        }
    }
    cr_expect_gt(count, 100);
    cr_log_info("%d functions", count - 1);
    globfree(&headers);
}
