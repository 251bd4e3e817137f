/* Python runs its signal handlers only between calls. So for the length of one call on the main
 * thread, Ctrl-C also cancels the work, and then goes on to Python's handler. */
#ifndef TARE_PYTHON_INTERRUPT_H
#define TARE_PYTHON_INTERRUPT_H

/* `cancel` is a function of tare's that takes the handle. */
void interrupt_begin(void *cancel, void *handle);
/* These do nothing for a handle that has not begun, such as that of a call within a callback. */
void interrupt_end(void *handle);
/* Whether a Ctrl-C has cancelled it since this was last asked. */
int interrupt_take(void *handle);

#endif
