/* Runs the conformance cases and those of this folder on vulkan0, in one process so that they can
 * share pipelines.
 *
 *     test-vulkan-kernels [--as-found] [--no-subgroups] [--keep-dot] [PREFIX...]
 *
 * Prefixes choose cases by name. See rig.h for the options. */
#include "tests/plugins/cpu/harness/case.h"
#include "tests/plugins/vulkan/kernels/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77 };

static bool is_chosen(const char *name, char *const *prefixes) {
    bool matches = !*prefixes;
    for (; *prefixes; prefixes++)
        matches |= strncmp(name, *prefixes, strlen(*prefixes)) == 0;
    return matches;
}

static bool take_option(char ***arguments, const char *name) {
    bool is_given = **arguments && strcmp(**arguments, name) == 0;
    *arguments += is_given;
    return is_given;
}

int main(int argc, char **argv) {
    char **arguments = argv + (argc > 0);
    rig.is_as_found = take_option(&arguments, "--as-found");
    rig.hides_subgroups = take_option(&arguments, "--no-subgroups");
    rig.keeps_integer_dot = take_option(&arguments, "--keep-dot");
    tare_error error;
    if (rig_open(&error) != TARE_OK) {
        fprintf(stderr, "%s\n", error.message);
        return getenv("TARE_REQUIRE_VULKAN") ? EXIT_FAILURE : SKIPPED;
    }
    int passed = 0, failed = 0;
    for (int i = 0; i < case_count; i++) {
        if (!is_chosen(cases[i].name, arguments))
            continue;
        rig.misplaced_plans = 0;
        if (case_run(cases[i].function, "vulkan0", 0) == 0 && !rig.misplaced_plans) {
            passed++;
        } else {
            fprintf(stderr, "%s failed; %u plans used another device\n", cases[i].name,
                    rig.misplaced_plans);
            failed++;
        }
    }
    printf("%d cases passed and %d failed, with subgroups of %u and %u pipelines of", passed,
           failed, device_subgroup_size(&rig.device), rig.pipeline_count);
    for (int shader = 0; shader < SHADER_COUNT; shader++)
        if (rig.shaders_used >> shader & 1)
            printf(" %s", shader_codes[shader].name);
    putchar('\n');
    rig_close();
    return failed > 0 || passed == 0;
}
