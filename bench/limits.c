/* tare-bench-limits THREADS: prints, as JSON, the most that this machine reads and multiplies in a
 * second. It is compiled for the machine that builds it, and shares no code with tare's kernels.
 * Arithmetic counts its best trial, because whatever disturbs one only slows it. Memory is shared
 * with the rest of the machine, so reading counts its median trial, at the best number of streams.
 */
#include "support/numbers.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#endif

#if defined(__AVX512VNNI__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t words __attribute__((vector_size(VECTOR_BYTES)));

enum {
    MAX_THREADS = 1024,
    TRIALS = 5,
    BEST = 0,
    MEDIAN = TRIALS / 2,
    CHAINS = 12, /* independent sums, enough to fill every pipeline */
    STEPS = 1 << 22,
    LINE_BYTES = 64,
    LEAST_BYTES = 1 << 30, /* far more than any cache holds */
    LEAST_BYTES_EACH = 32 << 20
};

/* Makes the compiler compute a value, and forget what it is. */
#if defined(__x86_64__)
#define HIDE(value) __asm__ volatile("" : "+x"(value))
#elif defined(__aarch64__)
#define HIDE(value) __asm__ volatile("" : "+w"(value))
#else
#define HIDE(value) __asm__ volatile("" : "+m"(value))
#endif

/* One multiplication and one addition for each byte. Without VNNI the sums have 16 bits, and a real
 * kernel must widen them now and then. */
static inline words add_dots(words sum, words a, words b) {
#if defined(__AVX512VNNI__)
    return (words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(__AVXVNNI__)
    return (words)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
#elif defined(__AVX2__)
    return (words)_mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)a, (__m256i)b));
#elif defined(__ARM_FEATURE_DOTPROD)
    return (words)vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b);
#else
    typedef uint16_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    pairs x = (pairs)a, y = (pairs)b;
    return (words)((pairs)sum + (x & 255) * (y & 255) + (x >> 8) * (y >> 8));
#endif
}

struct task {
    const char *data;
    size_t bytes;
    size_t streams;
};

static void *multiply_floats(void *task) {
    floats sums[CHAINS] = {0}, factor = {0};
    for (int step = 0; step < STEPS; step++) {
        HIDE(factor);
#pragma GCC unroll CHAINS
        for (int i = 0; i < CHAINS; i++) {
            floats sum = sums[i] * factor + factor;
            HIDE(sum);
            sums[i] = sum;
        }
    }
    return task;
}

static void *multiply_bytes(void *task) {
    words sums[CHAINS] = {0}, factor = {0};
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll CHAINS
        for (int i = 0; i < CHAINS; i++) {
            HIDE(factor);
            words sum = add_dots(sums[i], factor, factor);
            HIDE(sum);
            sums[i] = sum;
        }
    }
    return task;
}

static void *read_memory(void *context) {
    const struct task *task = context;
    /* An odd number of lines, so that the streams do not compete for one set of a cache. */
    size_t length = ((task->bytes / task->streams / LINE_BYTES - 1) | 1) * LINE_BYTES;
    words sum = {0};
    for (size_t line = 0; line < length; line += LINE_BYTES)
        for (size_t stream = 0; stream < task->streams; stream++)
            for (size_t at = 0; at < LINE_BYTES; at += VECTOR_BYTES)
                sum ^= *(const words *)(task->data + stream * length + line + at);
    HIDE(sum);
    return context;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int compare_rates(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x < y) - (x > y);
}

/* Calls a second, over all threads, in the trial of that rank. Each thread gets the next
 * `task.bytes` of the data. */
static double rate(void *(*work)(void *), struct task task, int thread_count, int rank) {
    static pthread_t threads[MAX_THREADS];
    static struct task tasks[MAX_THREADS];
    double rates[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = seconds();
        for (int i = 0; i < thread_count; i++) {
            tasks[i] = (struct task){task.data + i * task.bytes, task.bytes, task.streams};
            if (pthread_create(&threads[i], NULL, work, &tasks[i]) != 0) {
                fputs("cannot start a thread\n", stderr);
                exit(1);
            }
        }
        for (int i = 0; i < thread_count; i++)
            pthread_join(threads[i], NULL);
        rates[trial] = thread_count / (seconds() - start);
    }
    qsort(rates, TRIALS, sizeof *rates, compare_rates);
    return rates[rank];
}

int main(int count, char **arguments) {
    long threads = count == 2 ? strtol(arguments[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: tare-bench-limits THREADS, from 1 to %d\n", MAX_THREADS);
        return 2;
    }
    size_t bytes = round_up(max_u64(LEAST_BYTES / threads, LEAST_BYTES_EACH), LINE_BYTES);
    char *data =
        mmap(NULL, threads * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        perror("cannot get memory to read");
        return 1;
    }
    madvise(data, threads * bytes, MADV_HUGEPAGE);
    memset(data, 1, threads * bytes);
    struct task task = {data, bytes, 1};
    double reads = 0, operations = 2.0 * STEPS * CHAINS * VECTOR_BYTES;
    for (; task.streams <= 16; task.streams *= 2)
        reads = fmax(reads, rate(read_memory, task, (int)threads, MEDIAN));
    printf("{\"read_bytes\": %.4g, \"f32_operations\": %.4g, \"int8_operations\": %.4g}\n",
           reads * (double)bytes,
           rate(multiply_floats, task, (int)threads, BEST) * operations / sizeof(float),
           rate(multiply_bytes, task, (int)threads, BEST) * operations);
    return 0;
}
