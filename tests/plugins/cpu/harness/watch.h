/* The CPU plugin, linked in and watched. Before each group, its results and its workspace are
 * filled with NaN; after it, no other byte of their buffers may have changed. */
#ifndef TARE_TESTS_WATCH_H
#define TARE_TESTS_WATCH_H

#include "plugins/cpu/isa.h"

#include <stdbool.h>

/* For the plugins opened from now on. If `is_shuffled`, the host's threads give way to five
 * make-believe workers, which take the tasks last first. */
void watch_configure(enum isa isa, bool is_shuffled);

tare_status watch_open(const tare_host *host, const tare_plugin **plugin, tare_error *error);

#endif
