/* Any plugin, with each of its groups run alone and watched.
 *
 * A group works on copies of its buffers, weights aside, with guard bytes after each, and on a
 * workspace of exactly the declared size with guard bytes on both sides. Its results and workspace
 * start as NaN. If any other byte changes, the launch fails. Pipelines are built as groups need
 * them, and kept until the plugin closes. All of it is for one thread. */
#ifndef TARE_CONFORMANCE_GUARD_H
#define TARE_CONFORMANCE_GUARD_H

#include <tare/plugin.h>

/* Opens a plugin through `entry`, and gives its guarded table. */
tare_status guard_open(tare_plugin_entry entry, const tare_host *host, const tare_plugin **plugin,
                       tare_error *error);

/* If it is set, it is told of each group that is launched. */
extern void (*guard_witness)(const tare_device *device);

#endif
