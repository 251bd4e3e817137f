/* For LD_PRELOAD: counts the calls through which any thread of a program gets memory.
 *
 * It also stands between the program and libtare-models, to tell when the program is running: from
 * the return of tare_sequence_open to the return of its last step, which is a call of
 * tare_sequence_next or tare_sequence_score. The program's own calls in between count too. */
#include "tests/memory/counter.h"

#include <dlfcn.h>
#include <stddef.h>
#include <tare/models.h>

/* The C library's headers would declare the functions below with other names for parameters. */
int dprintf(int descriptor, const char *format, ...);

static _Atomic unsigned long calls;
static unsigned long calls_at_opening, calls_at_last_step, steps;

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* dlsym itself may allocate, so these four go straight to the GNU C library's other names. */
#define COUNT_HEAP(name, parameters, arguments)                                                    \
    void *real_##name parameters __asm__("__libc_" #name);                                         \
    TARE_API void *name parameters;                                                                \
    void *name parameters {                                                                        \
        calls++;                                                                                   \
        return real_##name arguments;                                                              \
    }

#define COUNT(type, name, parameters, arguments)                                                   \
    TARE_API type name parameters;                                                                 \
    type name parameters {                                                                         \
        calls++;                                                                                   \
        return NEXT(name) arguments; /* NOLINT(bugprone-macro-parentheses): they are a list */     \
    }

COUNT_HEAP(malloc, (size_t bytes), (bytes))
COUNT_HEAP(calloc, (size_t count, size_t bytes), (count, bytes))
COUNT_HEAP(realloc, (void *old, size_t bytes), (old, bytes))
COUNT_HEAP(memalign, (size_t alignment, size_t bytes), (alignment, bytes))
COUNT(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNT(int, posix_memalign, (void **memory, size_t alignment, size_t bytes),
      (memory, alignment, bytes))
COUNT(void *, valloc, (size_t bytes), (bytes))
COUNT(void *, pvalloc, (size_t bytes), (bytes))
COUNT(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, long offset),
      (at, bytes, access, flags, file, offset))
COUNT(void *, mmap64, (void *at, size_t bytes, int access, int flags, int file, long offset),
      (at, bytes, access, flags, file, offset))
COUNT(void *, mremap, (void *old, size_t old_bytes, size_t bytes, int flags, void *at),
      (old, old_bytes, bytes, flags, at))
COUNT(int, brk, (void *end), (end))
COUNT(void *, sbrk, (intptr_t bytes), (bytes))

tare_status tare_sequence_open(tare_model *model, tare_sequence **sequence, tare_error *error) {
    tare_status status = NEXT(tare_sequence_open)(model, sequence, error);
    calls_at_opening = calls_at_last_step = calls;
    return status;
}

static tare_status end_step(tare_status status) {
    calls_at_last_step = calls;
    steps++;
    return status;
}

tare_status tare_sequence_next(tare_sequence *sequence, const tare_piece **piece,
                               tare_error *error) {
    return end_step(NEXT(tare_sequence_next)(sequence, piece, error));
}

tare_status tare_sequence_score(tare_sequence *sequence, const tare_token *tokens,
                                uint64_t token_count, float *log_probabilities, tare_error *error) {
    return end_step(
        NEXT(tare_sequence_score)(sequence, tokens, token_count, log_probabilities, error));
}

__attribute__((destructor)) static void report(void) {
    dprintf(2, COUNTER_FORMAT, calls_at_opening, calls_at_last_step - calls_at_opening, steps);
}
