/* For a plugin's own tests, which may ask for more than conformance does. */
#ifndef TARE_CONFORMANCE_CASES_PRODUCTS_H
#define TARE_CONFORMANCE_CASES_PRODUCTS_H

#include "conformance/trial.h"

/* The largest integers of each quantised type, times the largest inputs. See check_product for
 * `is_exact`. */
void check_extreme_blocks(struct trial *trial, bool is_exact);

#endif
