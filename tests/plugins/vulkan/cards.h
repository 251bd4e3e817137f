/* Running tare on the test layer's cards, under the Khronos validation layer with its
 * synchronisation checks. Every helper ends the test if it fails.
 *
 * A suite that uses them has `.fini = end_card_test`, and links to test-cards. Without lavapipe or
 * the validation layer a test is skipped, or fails if TARE_REQUIRE_VULKAN is set.
 * TARE_TEST_VULKAN_DRIVER names the manifest of another lavapipe than the system's. */
#ifndef TARE_TESTS_VULKAN_CARDS_H
#define TARE_TESTS_VULKAN_CARDS_H

#include "tests/common.h"
#include "tests/plugins/vulkan/layer/layer.h"

/* More than the plugin takes on a card for its own parameters, and less than any model. */
enum { PLUGIN_OWN_BYTES = 36 << 10 };

struct manifest {
    const char *path;
    const char *library;
};
struct manifest lavapipe_manifest(void);

/* Makes these the only Vulkan devices of the process. A later call checks the earlier cards first.
 */
void install_cards(const struct card *cards, uint32_t count);
#define INSTALL_CARDS(...)                                                                         \
    install_cards((struct card[]){__VA_ARGS__},                                                    \
                  sizeof((struct card[]){__VA_ARGS__}) / sizeof(struct card))

/* Call it before the first runtime of a test that loses a device. The specification counts a wait
 * that finds the device lost as a finished one, but the validation layer does not; so its messages
 * about objects in use are turned off, and the test layer's own check stands alone. */
void expect_device_loss(void);

/* For the runtimes that follow, once cards are installed. */
void leave_out_validation(void);

/* All that was written to standard output, as validation messages are, since the last call. */
const char *take_messages(void);
/* Checks that there was no message and no misuse, and that no Vulkan object is left. */
void check_cards(const char *occasion);
void end_card_test(void);

/* Takes vulkan0, two threads, the watched allocator and no cache folder, unless the options name
 * others. It ignores the environment. */
tare_status try_card_runtime(tare_runtime_options options, tare_runtime **runtime);
tare_runtime *open_card_runtime(tare_runtime_options options);
#define CARD_RUNTIME(...) open_card_runtime((tare_runtime_options){.struct_size = 0, __VA_ARGS__})
/* For those options: a budget for vulkan0. */
#define CARD_BUDGET(bytes) .budget_count = 1, .budgets = (&(tare_budget){"vulkan0", bytes})

const tare_ledger *ledger_of(const tare_plan *plan, const char *pool);
uint32_t nodes_on(const tare_runtime *runtime, const tare_plan *plan, const char *device);
void check_only_on(const tare_runtime *runtime, const tare_plan *plan, const char *device);

#endif
