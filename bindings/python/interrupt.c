#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static struct sigaction python_action;
static void (*cancel_function)(void *);
static void *_Atomic cancelled_handle;
static void *_Atomic interrupted_handle;
static atomic_int running_handlers;

static void interrupt(int number) {
    running_handlers++;
    void *handle = cancelled_handle;
    if (handle) {
        cancel_function(handle);
        interrupted_handle = handle;
    }
    running_handlers--;
    python_action.sa_handler(number);
}

void interrupt_begin(void *cancel, void *handle) {
    /* A callback may make a call of its own. */
    if (cancelled_handle || sigaction(SIGINT, NULL, &python_action) != 0 ||
        python_action.sa_flags & SA_SIGINFO || python_action.sa_handler == SIG_DFL ||
        python_action.sa_handler == SIG_IGN)
        return;
    cancel_function = (void (*)(void *))cancel;
    cancelled_handle = handle;
    struct sigaction action = python_action;
    action.sa_handler = interrupt;
    sigaction(SIGINT, &action, NULL);
}

void interrupt_end(void *handle) {
    if (!atomic_compare_exchange_strong(&cancelled_handle, &handle, NULL))
        return;
    sigaction(SIGINT, &python_action, NULL);
    /* A handler on another thread may still hold the handle. */
    while (running_handlers)
        continue;
}

int interrupt_take(void *handle) {
    return atomic_compare_exchange_strong(&interrupted_handle, &handle, NULL);
}
