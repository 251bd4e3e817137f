#ifndef TARE_TESTS_KEEP_PLUGINS_H
#define TARE_TESTS_KEEP_PLUGINS_H

#include <dlfcn.h>

/* For tests that create hundreds of runtimes, and would spend their time loading these two. */
static inline void keep_plugins(void) {
    dlopen(TARE_BUILD_DIR "/lib/tare/libtare-cpu.so", RTLD_NOW);
    dlopen(TARE_BUILD_DIR "/lib/tare/blas/openblas.so", RTLD_NOW);
}

#endif
