/* Finding and opening plugins. One that cannot be used is recorded with the reason. */
#ifndef TARE_DEVICES_PLUGINS_H
#define TARE_DEVICES_PLUGINS_H

#include "support/memory.h"

#include <tare/plugin.h>
#include <tare/tare.h>

struct plugin {
    tare_plugin_info info;
    const tare_plugin *table; /* null unless it is in use */
    void *library;
    uint64_t build; /* changes when its file does */
};

struct plugins {
    struct plugin *items;
    uint32_t count;
};

/* Fails only for lack of memory. Text is kept in `region`. */
tare_status plugins_open(struct plugins *plugins, const tare_host *host,
                         const tare_runtime_options *options, struct region *region,
                         tare_error *error);
void plugins_close(struct plugins *plugins);

/* Adds each path that was tried in vain, and why, to a message. */
void plugins_explain(const struct plugins *plugins, tare_error *error);

#endif
