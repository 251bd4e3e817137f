/* Makes the nth call of one kind fail. The calls are caught from outside: libc's by the definitions
 * in system.c, which come before libc's own, and the others by an allocator and a plugin. */
#ifndef TARE_TESTS_FAULTS_INJECTOR_H
#define TARE_TESTS_FAULTS_INJECTOR_H

#include <stdbool.h>
#include <stdint.h>

enum injection {
    INJECT_ALLOCATOR, /* the application's allocator refuses */
    INJECT_MALLOC,    /* so do malloc and its relatives, also when libc itself calls them */
    INJECT_MAP,
    INJECT_THREAD,
    INJECT_LIBRARY, /* dlopen */
    INJECT_OPEN,    /* no descriptor is left */
    INJECT_INSPECT, /* an I/O error in stat and its relatives */
    INJECT_READ,    /* the same in a read */
    INJECT_CUT,     /* a read finds the end of the file */
    INJECT_WRITE,   /* the disk is full */
    INJECT_SHORT,   /* a read or write does half of what was asked */
    INJECT_INTERRUPT,
    INJECT_PLUGIN,
    INJECTION_COUNT
};

/* Starts counting calls. The `call`th of that kind fails, and with `persists` so does each later
 * one. Call 0 only counts. */
void injector_arm(enum injection kind, uint64_t call, bool persists);

struct injected {
    uint64_t calls[INJECTION_COUNT];
    const char *name; /* of the first call that failed, or null */
};
struct injected injector_disarm(void);

/* Counts a call, and says whether it is to fail. Safe from any thread, and inside malloc. */
bool injector_strikes(enum injection kind, const char *name);

/* ---- From system.c ---- */

/* What tare's libraries have taken and not given back. */
extern struct taken {
    _Atomic int64_t mapped_bytes;
    _Atomic int64_t threads;
    _Atomic int64_t libraries;
} taken;

/* From now on, the libraries' clock starts at 0 and gains so much at each reading. */
void fake_clock(int64_t step_nanoseconds);

#endif
