#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static struct sigaction python_action;
static void (*cancel_function)(void *);
static void *_Atomic cancelled_handle;
static atomic_int running_handlers, was_interrupted;

static void interrupt(int number) {
    running_handlers++;
    void *handle = cancelled_handle;
    if (handle) {
        cancel_function(handle);
        was_interrupted = 1;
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

int interrupt_end(void) {
    if (atomic_exchange(&cancelled_handle, NULL))
        sigaction(SIGINT, &python_action, NULL);
    /* A handler on another thread may still hold the handle. */
    while (running_handlers)
        continue;
    return atomic_exchange(&was_interrupted, 0);
}
