#include "runtime/devices/workers.h"

#include "runtime/devices/machine.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum {
    LINE_BYTES = 128,
    /* Cores can change one line only one after another, at some 50 ns each. */
    WORKERS_PER_QUEUE = 4,
    MAX_QUEUES = 16,
    SPINS_PER_YIELD = 64,
    /* Long enough to bridge the sampling between two tokens. */
    PATIENCE_MICROSECONDS = 1000
};

struct worker {
    struct workers *pool;
    pthread_t thread;
};

/* Of n queues, each has every nth task. */
struct queue {
    /* Its task count above its next task. Whoever draws a task from it keeps the job from ending,
     * and may therefore read `function` and `context`. */
    _Atomic uint64_t claims;
    tare_task_function function;
    void *context;
    char apart_from_next[LINE_BYTES];
};

struct workers {
    struct queue queues[MAX_QUEUES];
    uint32_t queue_count;
    atomic_bool is_stopping;
    char apart_from_constants[LINE_BYTES];
    _Atomic uint32_t unfinished;
    char apart_from_unfinished[LINE_BYTES];

    pthread_mutex_t lock;
    pthread_cond_t has_job;
    pthread_cond_t turn_ended;
    uint64_t next_ticket;
    uint64_t current_ticket;
    uint32_t count;
    uint32_t started_count;
    struct worker members[]; /* the first stands for the caller */
};

static bool has_task(uint64_t claims) {
    return (uint32_t)claims < claims >> 32;
}

static void empty_queue(struct workers *workers, uint32_t number, uint32_t worker) {
    struct queue *queue = &workers->queues[number];
    if (!has_task(atomic_load_explicit(&queue->claims, memory_order_relaxed)))
        return;
    uint32_t finished = 0;
    for (bool has_more = true; has_more; finished++) {
        uint64_t claims = atomic_fetch_add_explicit(&queue->claims, 1, memory_order_acquire);
        if (!has_task(claims))
            break;
        queue->function(queue->context, (uint32_t)claims * workers->queue_count + number, worker);
        has_more = has_task(claims + 1);
    }
    if (finished)
        atomic_fetch_sub_explicit(&workers->unfinished, finished, memory_order_release);
}

/* From the worker's own queue first, and then from all others. */
static void take_tasks(struct workers *workers, uint32_t worker) {
    for (uint32_t i = 0; i < workers->queue_count; i++)
        empty_queue(workers, (worker + i) % workers->queue_count, worker);
}

/* Yields now and then, so that with more threads than cores the ones with work get to run. */
static bool spin(uint32_t turn) {
    if (turn % SPINS_PER_YIELD == 0) {
        sched_yield();
        return true;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
    return false;
}

static bool is_needed(struct workers *workers, uint32_t worker) {
    return has_task(workers->queues[worker % workers->queue_count].claims) || workers->is_stopping;
}

static void await_job(struct workers *workers, uint32_t worker) {
    double deadline = machine_seconds() + PATIENCE_MICROSECONDS * 1e-6;
    for (uint32_t turn = 1; !is_needed(workers, worker); turn++) {
        if (!spin(turn) || machine_seconds() < deadline)
            continue;
        pthread_mutex_lock(&workers->lock);
        if (!is_needed(workers, worker))
            pthread_cond_wait(&workers->has_job, &workers->lock);
        pthread_mutex_unlock(&workers->lock);
        return;
    }
}

static void *serve(void *argument) {
    struct worker *worker = argument;
    struct workers *workers = worker->pool;
    uint32_t number = (uint32_t)(worker - workers->members);
    while (!workers->is_stopping) {
        take_tasks(workers, number);
        await_job(workers, number);
    }
    return NULL;
}

struct workers *workers_create(const tare_allocator *allocator, uint32_t count) {
    struct workers *workers =
        memory_allocate(allocator, sizeof *workers + count * sizeof(struct worker), 1);
    if (workers)
        *workers = (struct workers){.queue_count =
                                        min_u64(divide_up(count, WORKERS_PER_QUEUE), MAX_QUEUES),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .has_job = PTHREAD_COND_INITIALIZER,
                                    .turn_ended = PTHREAD_COND_INITIALIZER,
                                    .count = count,
                                    .started_count = 1};
    return workers;
}

void workers_destroy(struct workers *workers) {
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->has_job);
    pthread_mutex_unlock(&workers->lock);
    for (uint32_t i = 1; i < workers->started_count; i++)
        pthread_join(workers->members[i].thread, NULL);
    memory_free(workers);
}

static int start_thread(struct worker *worker) {
    pthread_attr_t attributes;
    int code = pthread_attr_init(&attributes);
    if (code)
        return code;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    /* The host's signals go to the host's threads; only faults are left to reach their handlers. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGILL);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    code = pthread_create(&worker->thread, &attributes, serve, worker);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return code;
}

tare_status workers_start(struct workers *workers, tare_error *error) {
    tare_status status = TARE_OK;
    pthread_mutex_lock(&workers->lock);
    for (; workers->started_count < workers->count; workers->started_count++) {
        struct worker *worker = &workers->members[workers->started_count];
        worker->pool = workers;
        int code = start_thread(worker);
        if (code) {
            status = fail(error, TARE_ERROR_MEMORY, "cannot start thread %u of %u: %s",
                          workers->started_count + 1, workers->count, strerror(code));
            break;
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return status;
}

void workers_run(struct workers *workers, tare_task_function function, void *context,
                 uint32_t task_count) {
    if (task_count <= 1 || workers->count == 1) {
        for (uint32_t task = 0; task < task_count; task++)
            function(context, task, 0);
        return;
    }
    pthread_mutex_lock(&workers->lock);
    for (uint64_t ticket = workers->next_ticket++; ticket != workers->current_ticket;)
        pthread_cond_wait(&workers->turn_ended, &workers->lock);
    atomic_store_explicit(&workers->unfinished, task_count, memory_order_relaxed);
    for (uint32_t i = 0; i < workers->queue_count && i < task_count; i++) {
        struct queue *queue = &workers->queues[i];
        queue->function = function;
        queue->context = context;
        atomic_store_explicit(&queue->claims, divide_up(task_count - i, workers->queue_count) << 32,
                              memory_order_release);
    }
    pthread_cond_broadcast(&workers->has_job);
    pthread_mutex_unlock(&workers->lock);

    take_tasks(workers, 0);
    for (uint32_t turn = 1; atomic_load_explicit(&workers->unfinished, memory_order_acquire);)
        spin(turn++);

    pthread_mutex_lock(&workers->lock);
    workers->current_ticket++;
    pthread_cond_broadcast(&workers->turn_ended);
    pthread_mutex_unlock(&workers->lock);
}
