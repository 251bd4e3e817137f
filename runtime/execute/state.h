/* Rows of a session's state, to and from the host. */
#ifndef TARE_EXECUTE_STATE_H
#define TARE_EXECUTE_STATE_H

#include "runtime/execute/transfer.h"

/* `rows` comes without its state and its buffer, and is checked here. */
tare_status state_exchange(struct mover mover, tare_tensor state, tare_exchange rows);

#endif
