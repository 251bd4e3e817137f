/* The file of --costs, which is also what `tare calibrate --json` prints: an object from the names
 * of devices to the fields of tare_costs. */
#ifndef TARE_CLI_DEVICES_COSTS_H
#define TARE_CLI_DEVICES_COSTS_H

#include <jansson.h>
#include <tare/tare.h>

enum { MAX_COSTED_DEVICES = 64 };

struct cost_file {
    const tare_costs *list[MAX_COSTED_DEVICES + 1]; /* ended by null */
    tare_costs items[MAX_COSTED_DEVICES];
    json_t *json; /* holds the names */
};

/* Free `*file` also after a failure. */
tare_status cost_file_read(const char *path, struct cost_file **file, tare_error *error);
void cost_file_free(struct cost_file *file);

/* One device's entry. */
json_t *costs_describe(const tare_costs *costs);

#endif
