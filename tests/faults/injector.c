#include "tests/faults/injector.h"

#include <pthread.h>
#include <stddef.h>

static struct {
    _Atomic bool is_armed;
    enum injection kind;
    uint64_t call;
    bool persists;
    pthread_t thread;
    _Atomic uint64_t calls[INJECTION_COUNT];
    const char *_Atomic name;
} injector;

void injector_arm(enum injection kind, uint64_t call, bool persists) {
    for (int i = 0; i < INJECTION_COUNT; i++)
        injector.calls[i] = 0;
    injector.kind = kind;
    injector.call = call;
    injector.persists = persists;
    injector.thread = pthread_self();
    injector.name = NULL;
    injector.is_armed = true;
}

struct injected injector_disarm(void) {
    injector.is_armed = false;
    struct injected injected = {.name = injector.name};
    for (int i = 0; i < INJECTION_COUNT; i++)
        injected.calls[i] = injector.calls[i];
    return injected;
}

bool injector_strikes(enum injection kind, const char *name) {
    /* Criterion and the sanitizers call malloc on other threads. */
    if (!injector.is_armed ||
        (kind == INJECT_MALLOC && !pthread_equal(pthread_self(), injector.thread)))
        return false;
    uint64_t call = ++injector.calls[kind];
    if (kind != injector.kind)
        return false;
    if (call == injector.call)
        injector.name = name;
    return call == injector.call || (injector.persists && call > injector.call);
}
