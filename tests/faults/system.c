/* Stands between the libraries and libc. Except for malloc, only calls from tare's own libraries
 * count. This file and injector.c are not sanitized, since malloc runs before the sanitizers do. */
#undef _FORTIFY_SOURCE
#include "support/numbers.h"
#include "tests/faults/injector.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */

struct taken taken;

#define EXPORTED __attribute__((visibility("default")))
static void *find_next(void *_Atomic *next, const char *name) {
    if (!*next)
        *next = dlsym(RTLD_NEXT, name);
    return *next;
}

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic next;                                                                 \
        (__typeof__(&(name)))find_next(&next, #name);                                              \
    })

static bool is_in_tare(const void *address) {
    static _Thread_local const void *last_found; /* dladdr is slow */
    Dl_info library;
    if (address != last_found && dladdr(address, &library) &&
        strstr(library.dli_fname, "/libtare") && !strstr(library.dli_fname, "/libtare-test"))
        last_found = address;
    return address == last_found;
}

#define IS_FROM_TARE is_in_tare(__builtin_return_address(0))
#define STRIKES(kind) (IS_FROM_TARE && injector_strikes(kind, __func__))
#define FAILS(kind, code) (STRIKES(kind) && (errno = (code)))

/* ---- Memory ---- */

/* dlsym itself may allocate, so these go by other names to the sanitizer's or to libc's. */
#define HEAP(name, parameters, arguments)                                                          \
    void *sanitized_##name parameters __asm__("__interceptor_" #name) __attribute__((weak));       \
    void *plain_##name parameters __asm__("__libc_" #name);                                        \
    EXPORTED void *name parameters {                                                               \
        if (!injector_strikes(INJECT_MALLOC, __func__))                                            \
            return sanitized_##name ? sanitized_##name arguments : plain_##name arguments;         \
        errno = ENOMEM;                                                                            \
        return NULL;                                                                               \
    }

HEAP(malloc, (size_t bytes), (bytes))
HEAP(calloc, (size_t count, size_t bytes), (count, bytes))
HEAP(realloc, (void *old, size_t bytes), (old, bytes))

EXPORTED int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    return STRIKES(INJECT_MALLOC) ? ENOMEM : NEXT(posix_memalign)(memory, alignment, bytes);
}

EXPORTED void *mmap(void *at, size_t bytes, int access, int flags, int file, off_t offset) {
    if (FAILS(INJECT_MAP, ENOMEM))
        return MAP_FAILED;
    void *mapping = NEXT(mmap)(at, bytes, access, flags, file, offset);
    if (mapping != MAP_FAILED && IS_FROM_TARE)
        taken.mapped_bytes += (int64_t)round_up(bytes, getpagesize());
    return mapping;
}

EXPORTED int munmap(void *at, size_t bytes) {
    if (IS_FROM_TARE)
        taken.mapped_bytes -= (int64_t)round_up(bytes, getpagesize());
    return NEXT(munmap)(at, bytes);
}

/* ---- Threads, libraries and time ---- */

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*start)(void *), void *argument) {
    if (STRIKES(INJECT_THREAD))
        return EAGAIN;
    int code = NEXT(pthread_create)(thread, attributes, start, argument);
    taken.threads += !code && IS_FROM_TARE;
    return code;
}

EXPORTED int pthread_join(pthread_t thread, void **result) {
    taken.threads -= IS_FROM_TARE;
    return NEXT(pthread_join)(thread, result);
}

/* It fails by way of another path, which gives dlerror something to say. */
EXPORTED void *dlopen(const char *path, int flags) {
    void *library = NEXT(dlopen)(STRIKES(INJECT_LIBRARY) ? "/dev/null/injected" : path, flags);
    taken.libraries += library && IS_FROM_TARE;
    return library;
}

EXPORTED int dlclose(void *library) {
    taken.libraries -= IS_FROM_TARE;
    return NEXT(dlclose)(library);
}

static int64_t clock_step, clock_nanoseconds;

void fake_clock(int64_t step_nanoseconds) {
    clock_step = step_nanoseconds;
    clock_nanoseconds = 0;
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *now) {
    enum { SECOND = 1000000000 };
    if (!clock_step || !IS_FROM_TARE)
        return NEXT(clock_gettime)(clock, now);
    clock_nanoseconds += clock_step;
    *now = (struct timespec){clock_nanoseconds / SECOND, clock_nanoseconds % SECOND};
    return 0;
}

/* ---- Files ---- */

#define FALLIBLE(kind, code, failure, type, name, parameters, arguments)                           \
    EXPORTED type name parameters {                                                                \
        return FAILS(kind, code) ? failure : NEXT(name) arguments;                                 \
    }
#define OPENS(...) FALLIBLE(INJECT_OPEN, EMFILE, __VA_ARGS__)
#define INSPECTS(...) FALLIBLE(INJECT_INSPECT, EIO, __VA_ARGS__)
#define STORES(...) FALLIBLE(INJECT_WRITE, ENOSPC, __VA_ARGS__)

OPENS(NULL, FILE *, fopen, (const char *path, const char *mode), (path, mode))
OPENS(NULL, DIR *, opendir, (const char *path), (path))
OPENS(-1, int, scandir,
      (const char *path, struct dirent ***entries, int (*choose)(const struct dirent *),
       int (*compare)(const struct dirent **, const struct dirent **)),
      (path, entries, choose, compare))
INSPECTS(-1, int, stat, (const char *path, struct stat *facts), (path, facts))
INSPECTS(-1, int, lstat, (const char *path, struct stat *facts), (path, facts))
INSPECTS(-1, int, fstat, (int file, struct stat *facts), (file, facts))
INSPECTS(-1, int, access, (const char *path, int mode), (path, mode))
INSPECTS(NULL, char *, realpath, (const char *path, char *resolved), (path, resolved))
STORES(-1, int, mkdir, (const char *path, mode_t mode), (path, mode))
STORES(-1, int, mkostemp, (char *pattern, int flags), (pattern, flags))
STORES(-1, int, rename, (const char *from, const char *to), (from, to))

EXPORTED int open(const char *path, int flags, ...) {
    if (FAILS(INJECT_OPEN, EMFILE) || FAILS(INJECT_INTERRUPT, EINTR))
        return -1;
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return NEXT(open)(path, flags, mode);
}

/* Nothing here has to outlast a crash, so it does not wait for the disk. */
EXPORTED int fsync(int file) {
    (void)file;
    return FAILS(INJECT_WRITE, ENOSPC) || FAILS(INJECT_INTERRUPT, EINTR) ? -1 : 0;
}

/* A network file system may report a full disk only here. The descriptor is gone all the same. */
EXPORTED int close(int file) {
    bool was_written = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int result = NEXT(close)(file);
    return was_written && FAILS(INJECT_WRITE, ENOSPC) ? -1 : result;
}

#define TRANSFER(kind, code, name, parameters, arguments)                                          \
    EXPORTED ssize_t name parameters {                                                             \
        if (FAILS(kind, code) || FAILS(INJECT_INTERRUPT, EINTR))                                   \
            return -1;                                                                             \
        if ((kind) == INJECT_READ && STRIKES(INJECT_CUT))                                          \
            return 0;                                                                              \
        if (STRIKES(INJECT_SHORT))                                                                 \
            bytes -= bytes / 2;                                                                    \
        return NEXT(name) arguments;                                                               \
    }

TRANSFER(INJECT_READ, EIO, read, (int file, void *data, size_t bytes), (file, data, bytes))
TRANSFER(INJECT_READ, EIO, pread, (int file, void *data, size_t bytes, off_t offset),
         (file, data, bytes, offset))
TRANSFER(INJECT_WRITE, ENOSPC, write, (int file, const void *data, size_t bytes),
         (file, data, bytes))

/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses) */
