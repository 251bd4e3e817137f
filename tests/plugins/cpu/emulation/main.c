/* Runs every case on the best instruction set there is, which must be the one named.
 *
 *     cases SET [PREFIX]    only those cases whose names begin with PREFIX */
#include "tests/plugins/cpu/harness/case.h"

#include <stdio.h>
#include <string.h>

/* The cases link the plugin in; this loads its file, as an application would. */
static bool plugin_loads(void) {
    tare_runtime_options options = {.struct_size = sizeof options, .devices = "cpu"};
    tare_runtime *runtime = NULL;
    tare_error error;
    bool loads = tare_runtime_create(&options, &runtime, &error) == TARE_OK;
    if (!loads)
        fprintf(stderr, "%s\n", error.message);
    tare_runtime_release(runtime);
    return loads;
}

int main(int argc, char **argv) {
    enum isa isa = isa_detect();
    if (argc < 2 || strcmp(argv[1], isa_name(isa)) != 0) {
        fprintf(stderr, "expected to be asked for %s, the best instruction set here\n",
                isa_name(isa));
        return 2;
    }
    const char *prefix = argc > 2 ? argv[2] : "";
    int passed = 0, failed = !plugin_loads();
    for (int i = 0; i < case_count; i++) {
        if (strncmp(cases[i].name, prefix, strlen(prefix)) != 0)
            continue;
        if (case_run(cases[i].function, "cpu", isa) == 0) {
            passed++;
        } else {
            fprintf(stderr, "%s failed\n", cases[i].name);
            failed++;
        }
    }
    printf("%s %s: %d cases passed, %d failed\n", argv[0], isa_name(isa), passed, failed);
    return failed > 0 || passed == 0;
}
