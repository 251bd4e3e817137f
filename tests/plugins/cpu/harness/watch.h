/* The CPU plugin, linked in and guarded, on a chosen instruction set. */
#ifndef TARE_TESTS_WATCH_H
#define TARE_TESTS_WATCH_H

#include "conformance/trial.h"
#include "plugins/cpu/isa.h"

tare_status watch_open(const tare_host *host, const tare_plugin **plugin, tare_error *error);
/* That of the case in progress. */
enum isa watch_isa(void);

/* These print failures and return their number. The first runs a case on real threads. The second
 * does so on every set of this machine, and on the CPU alone it repeats the case on a different
 * number of workers, in a different order, and requires the same bits. */
int case_run(case_function function, const char *device, enum isa isa);
int case_run_natively(case_function function, const char *device);

#endif
