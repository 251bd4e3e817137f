/* Python runs its signal handlers only between calls. So for the length of one call on the main
 * thread, Ctrl-C also cancels the work, and then goes on to Python's handler. */
#ifndef TARE_PYTHON_INTERRUPT_H
#define TARE_PYTHON_INTERRUPT_H

/* `cancel` is a function of tare's that takes the handle. */
void interrupt_begin(void *cancel, void *handle);
/* Whether there was a Ctrl-C. It does no harm without a beginning. */
int interrupt_end(void);

#endif
