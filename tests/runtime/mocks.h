/* Devices that compute with the CPU plugin but behave otherwise, as linked plugins. */
#ifndef TARE_TESTS_RUNTIME_MOCKS_H
#define TARE_TESTS_RUNTIME_MOCKS_H

#include <stdbool.h>
#include <tare/plugin.h>

/* "poison" fills results and workspace with NaN before each group, and whatever has died after. */
tare_status poison_open(const tare_host *host, const tare_plugin **plugin, tare_error *error);
/* "picky" does the same, but takes only unary operators. */
tare_status picky_open(const tare_host *host, const tare_plugin **plugin, tare_error *error);
/* "card" has a pool that the host cannot reach, and does nothing until it is waited for. */
tare_status card_open(const tare_host *host, const tare_plugin **plugin, tare_error *error);

enum { CARD_BYTES = 64 << 20, CARD_ALIGNMENT = 256 };

extern struct mock_record {
    uint64_t card_bytes;
    uint64_t card_peak_bytes;
    uint64_t poisoned_bytes;
    uint64_t in_place_count;
    bool is_card_lost;
} mock_record;

#endif
