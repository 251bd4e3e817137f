/* Devices that compute with the CPU plugin but behave otherwise, as linked plugins. */
#ifndef TARE_TESTS_RUNTIME_MOCKS_H
#define TARE_TESTS_RUNTIME_MOCKS_H

#include <stdbool.h>
#include <tare/plugin.h>
#include <tare/tare.h>

/* "poison" fills results and workspace with NaN before each group, and whatever has died after. */
tare_status poison_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure);
/* "picky" does the same, but takes only unary operators. */
tare_status picky_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure);
/* "card0" and "card1" each have a pool that the host cannot reach, and a pipeline for each
 * operator. They do each piece of work only when it is waited for. */
tare_status card0_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure);
tare_status card1_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure);

/* All four, ended by null. */
extern const tare_plugin_entry all_mocks[];

enum { CARD_BYTES = 64 << 20, CARD_ALIGNMENT = 256 };

extern struct mock_record {
    /* Set by tests: */
    uint64_t max_buffer_bytes;
    uint64_t priced_bytes; /* of each pipeline */
    uint64_t true_bytes;
    tare_op declined_op; /* by the cards */
    bool is_card_lost;

    struct {
        uint64_t bytes;
        uint64_t peak_bytes;
    } cards[2];
    uint64_t compile_count;
    uint64_t overlap_count; /* copies made while a launch was in flight */
    uint64_t poisoned_bytes;
    uint64_t in_place_count;
} mock_record;

/* Costs under which a card is this many times as fast as the "cpu" of mock_cpu_costs. */
tare_costs mock_card_costs(const char *device, double factor);
tare_costs mock_cpu_costs(void);

#endif
