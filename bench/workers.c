/* Times the thread pool, in microseconds for a job.
 *
 *     tare-bench-workers [THREADS...]
 *
 * A task computes for the time shown. What a job takes beyond its share of that is the cost of
 * starting the workers, handing out the tasks and waiting for the last. */
#include "runtime/devices/workers.h"

#include "bench/timing.h"
#include "runtime/devices/allocator.h"

static const struct subject {
    const char *name;
    uint32_t task_count;
    double task_seconds;
} subjects[] = {{"2 of 1 us", 2, 1e-6},
                {"16 of 5 us", 16, 5e-6},
                {"64 of 50 us", 64, 50e-6},
                {"1,024 empty", 1024, 0}};

static void compute(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    for (int64_t left = *(const int64_t *)context; left > 0; left--) {
        task *= task;
        __asm__ volatile("" : "+r"(task));
    }
}

static double steps_per_second(void) {
    int64_t steps = 20000000;
    double start = timing_now();
    compute(&steps, 3, 0);
    return (double)steps / (timing_now() - start);
}

static void report(uint32_t thread_count, double rate) {
    tare_error error;
    struct workers *workers = workers_create(&default_allocator, thread_count);
    if (!workers)
        exit(1);
    timing_require(workers_start(workers, &error), &error);
    printf("%7u", thread_count);
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        int64_t steps = (int64_t)(subjects[i].task_seconds * rate), jobs = 0;
        double start = timing_now();
        for (; timing_now() - start < 0.1; jobs++)
            workers_run(workers, compute, &steps, subjects[i].task_count);
        printf(" %12.2f", (timing_now() - start) / (double)jobs * 1e6);
    }
    putchar('\n');
    workers_destroy(workers);
}

int main(int count, char **words) {
    double rate = steps_per_second();
    printf("Threads");
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        printf(" %12s", subjects[i].name);
    putchar('\n');
    for (int i = 1; i < max_i64(count, 2); i++)
        report(i < count ? max_i64(min_i64(strtol(words[i], NULL, 10), MAX_WORKERS), 1) : 2, rate);
    return 0;
}
