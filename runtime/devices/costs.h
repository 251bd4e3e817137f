/* Where each device's costs come from: the caller, an earlier measurement, or stated defaults. */
#ifndef TARE_DEVICES_COSTS_H
#define TARE_DEVICES_COSTS_H

#include "runtime/devices/devices.h"

/* `given` may be null. If it is not, no measurement is read. */
tare_status costs_set_up(struct devices *devices, const tare_host *host,
                         const tare_costs *const *given, tare_error *error);

/* Adopts a measurement, in which any rate may be 0, and keeps it in the cache folder. */
void costs_record(struct device *device, const tare_host *host, const tare_costs *measured);

#endif
