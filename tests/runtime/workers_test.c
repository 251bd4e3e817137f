/* The thread pool. */
#include "runtime/devices/workers.h"
#include "tests/runtime/harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

TestSuite(workers, .fini = end_test, .timeout = 120);

/* So many workers draw from several queues. */
enum { WORKERS = 11, MOST_TASKS = 40 };

static struct workers *workers;

struct job {
    int runs[MOST_TASKS];
    atomic_bool is_busy[WORKERS];
    atomic_bool has_clash;
};

static void count_run(void *context, uint32_t task, uint32_t worker) {
    struct job *job = context;
    if (atomic_exchange(&job->is_busy[worker], true))
        job->has_clash = true;
    job->runs[task]++;
    if (task % 16 == 0)
        sched_yield();
    job->is_busy[worker] = false;
}

static void *run_jobs(void *faults) {
    for (uint32_t turn = 0; turn < 400; turn++) {
        struct job job = {0};
        workers_run(workers, count_run, &job, turn % MOST_TASKS);
        for (uint32_t task = 0; task < MOST_TASKS; task++)
            *(int *)faults += job.has_clash || job.runs[task] != (task < turn % MOST_TASKS);
    }
    return NULL;
}

Test(workers, run_each_task_once_for_callers_that_take_turns) {
    workers = workers_create(&watched_allocator, WORKERS);
    OK(workers_start(workers, &error));
    int faults[2] = {0};
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, run_jobs, &faults[1]), 0);
    run_jobs(&faults[0]);
    pthread_join(other, NULL);
    cr_assert_eq(faults[0] + faults[1], 0);
    workers_destroy(workers);
}

/* Ends only if every worker takes one task. */
static void meet(void *barrier, uint32_t task, uint32_t worker) {
    (void)task, (void)worker;
    pthread_barrier_wait(barrier);
}

Test(workers, wake_from_sleep) {
    workers = workers_create(&watched_allocator, WORKERS);
    OK(workers_start(workers, &error));
    pthread_barrier_t barrier;
    cr_assert_eq(pthread_barrier_init(&barrier, NULL, WORKERS), 0);
    for (int turn = 0; turn < 30; turn++) {
        usleep(100 * turn);
        workers_run(workers, meet, &barrier, WORKERS);
    }
    workers_destroy(workers);
}
