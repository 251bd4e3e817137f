/* A graph of one matrix product, for cases that no fixture has. Every helper ends the test if it
 * fails, unless it returns a status. */
#ifndef TARE_TESTS_VULKAN_PRODUCTS_H
#define TARE_TESTS_VULKAN_PRODUCTS_H

#include "tests/plugins/vulkan/cards.h"

/* x [tokens, columns] times the transpose of a weight [rows, columns]. */
struct product {
    /* Set by the caller. */
    int64_t tokens, rows, columns;
    tare_type type;
    const void *weights;
    uint32_t repeats; /* how often a square weight is applied again */
    bool scales;  /* the weight is one row that multiplies x by element, which compiles quickly */
    bool gathers; /* x is the weight's own rows, by the indices in `input` */

    tare_tensor input, output;
    tare_session *session;
};

/* Also checks that the device has every node. */
tare_status product_open(struct product *product, tare_runtime *runtime, const char *device);
void *product_data(const struct product *product, tare_tensor port);
tare_status product_run(const struct product *product, int64_t tokens);

#endif
