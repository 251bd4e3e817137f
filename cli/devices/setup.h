/* The runtime that the options describe. */
#ifndef TARE_CLI_DEVICES_SETUP_H
#define TARE_CLI_DEVICES_SETUP_H

#include "cli/arguments/arguments.h"

/* Creates a runtime from the arguments, with the flags, log and process_bytes of `options`. */
tare_status setup_runtime(const struct arguments *arguments, tare_runtime_options options,
                          tare_runtime **runtime, tare_error *error);

/* The same, but first measures the devices that never have been, if the figures can be kept. */
tare_status setup_calibrated_runtime(const struct arguments *arguments,
                                     tare_runtime_options options, tare_runtime **runtime,
                                     tare_error *error);

#endif
