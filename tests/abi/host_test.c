/* The libraries as guests in another program, which is host.c. */
#include "tests/cli/spawn.h"

#include <stdlib.h>

TestSuite(host, .init = sandbox_enter, .fini = sandbox_leave);

/* Each scene also shows that the libraries write nothing to standard output or error. */
static void play(const char *scene, const char *second_library) {
    struct outcome outcome =
        SPAWN(WORDS(scene, FIXTURE("llama.gguf"), MODELS_LIBRARY, second_library),
              .program = HOST_PROGRAM);
    cr_expect(outcome.status == 0 && !*outcome.output && !*outcome.messages, "%d: %s%s",
              outcome.status, outcome.output, outcome.messages);
}

Test(host, a_hundred_times_loaded_run_and_unloaded_leave_nothing) {
    setenv("TARE_DEVICES", "cpu", 1);
    play("cycles", NULL);
}

Test(host, may_exit_while_a_model_runs) {
    play("exit", NULL);
}

Test(host, may_fork_while_a_model_runs) {
    play("fork", NULL);
}

Test(host, keeps_its_signals_cores_locale_and_arithmetic) {
    play("settings", NULL);
    if (HAS_BLAS) {
        setenv("TARE_DEVICES", "blas", 1);
        play("settings", NULL);
    }
}

Test(host, may_hold_a_second_tare) {
    file_copy(TARE_BUILD_DIR "/lib/tare/libtare-cpu.so", "second/tare/libtare-cpu.so");
    char *copy = realpath(file_copy(TARE_BUILD_DIR "/lib/libtare.so", "second/libtare.so"), NULL);
    play("copies", copy);
    free(copy);
}
