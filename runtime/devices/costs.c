#include "runtime/devices/costs.h"

#include "runtime/devices/machine.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/handle.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* From launch_seconds on, tare_costs is one array of numbers. */
#define FIRST_FIGURE offsetof(tare_costs, launch_seconds)
enum { FIGURE_COUNT = (sizeof(tare_costs) - FIRST_FIGURE) / sizeof(double) };

struct figures {
    double values[FIGURE_COUNT];
};

static struct figures figures_of(const tare_costs *costs) {
    struct figures figures;
    memcpy(&figures, (const char *)costs + FIRST_FIGURE, sizeof figures);
    return figures;
}

static tare_costs costs_of(const struct figures *figures) {
    tare_costs costs = {.struct_size = sizeof costs};
    memcpy((char *)&costs + FIRST_FIGURE, figures, sizeof *figures);
    return costs;
}

static bool are_sound(struct figures figures) {
    for (int i = 0; i < FIGURE_COUNT; i++)
        if (figures.values[i] != 0 && !(figures.values[i] >= 1e-12 && figures.values[i] <= 1e18))
            return false;
    return true;
}

/* Modest hardware of each kind. Only a discrete card is assumed to beat the CPU. */
static tare_costs default_costs(const struct device *device, uint32_t worker_count) {
    if (device->own->kind == TARE_DEVICE_GPU && device->own->pool_bytes &&
        !device->own->is_software)
        return (tare_costs){.launch_seconds = 60e-6,
                            .node_seconds = 3e-6,
                            .bytes_per_second = 200e9,
                            .attention_bytes_per_second = 150e9,
                            .attention_operations_per_second = 3e12,
                            .copy_seconds = 30e-6,
                            .copy_bytes_per_second = 8e9,
                            .product_bytes_per_second = {200e9},
                            .product_operations_per_second = {8e12}};
    bool is_cpu = device->own->kind == TARE_DEVICE_CPU;
    double share = is_cpu ? 1 : device->own->is_software ? 0.02 : 0.5;
    double bandwidth = share * 12e9 * (worker_count < 4 ? worker_count : 4);
    double rate = share * 100e9 * worker_count;
    return (tare_costs){.launch_seconds = device->own->kind == TARE_DEVICE_GPU ? 60e-6 : 1e-6,
                        .node_seconds = 1e-6 / share,
                        .bytes_per_second = bandwidth,
                        .attention_bytes_per_second = bandwidth,
                        .attention_operations_per_second = rate / 2,
                        .copy_seconds = 1e-6,
                        .copy_bytes_per_second = 8e9,
                        .product_bytes_per_second = {bandwidth},
                        .product_operations_per_second = {rate}};
}

static void fill_types(double *rates) {
    for (int type = 1; type < TARE_COST_TYPES; type++)
        rates[type] = rates[type] > 0 ? rates[type] : rates[0];
}

static void adopt(struct device *device, const tare_host *host, struct figures figures,
                  enum costs_source source) {
    static const char *const source_names[] = {"default", "measured", "given"};
    tare_costs defaults = default_costs(device, host->worker_count);
    struct figures fallback = figures_of(&defaults);
    for (int i = 0; i < FIGURE_COUNT; i++)
        figures.values[i] = figures.values[i] > 0 ? figures.values[i] : fallback.values[i];
    device->costs = costs_of(&figures);
    device->costs.device = device->info.name;
    fill_types(device->costs.product_bytes_per_second);
    fill_types(device->costs.product_operations_per_second);
    device->costs_source = source;
    device->info.costs_source = source_names[source];
}

struct file_name {
    char text[32];
};

/* A measurement holds for one processor, device, driver, plugin build and count of threads. */
static struct file_name file_name(const struct device *device, const tare_host *host) {
    char processor[256];
    machine_processor(processor, sizeof processor);
    const char *const texts[] = {TARE_VERSION, processor, device->info.name,
                                 device->info.description,
                                 device->own->identity ? device->own->identity : ""};
    uint64_t hash = cache_hash(0, &host->worker_count, sizeof host->worker_count);
    hash = cache_hash(hash, &device->build, sizeof device->build);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        hash = cache_hash(hash, texts[i], strlen(texts[i]) + 1);
    struct file_name name;
    snprintf(name.text, sizeof name.text, "costs-%016" PRIx64, hash);
    return name;
}

static void recall(struct device *device, const tare_host *host) {
    uint64_t bytes = 0;
    struct figures *figures = cache_read(host->allocator, host->cache_folder,
                                         file_name(device, host).text, sizeof *figures, &bytes);
    if (figures && bytes == sizeof *figures && are_sound(*figures))
        adopt(device, host, *figures, COSTS_MEASURED);
    memory_free(figures);
}

void costs_record(struct device *device, const tare_host *host, const tare_costs *measured) {
    struct figures figures = figures_of(measured);
    adopt(device, host, figures, COSTS_MEASURED);
    cache_write(host->cache_folder, file_name(device, host).text, &figures, sizeof figures);
}

static tare_status take_given(struct devices *devices, const tare_host *host,
                              const tare_costs *given, tare_error *error) {
    tare_costs costs;
    tare_status status = options_read(&costs, sizeof costs, given, "tare_costs", error);
    if (status)
        return status;
    if (!costs.device || !are_sound(figures_of(&costs)))
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the costs of '%s' need a device's name, and figures from 1e-12 to 1e18",
                    costs.device ? costs.device : "");
    /* A device that is not there may be one whose driver was not needed. */
    for (uint32_t i = 0; i < devices->count; i++)
        if (strcmp(devices->items[i].info.name, costs.device) == 0)
            adopt(&devices->items[i], host, figures_of(&costs), COSTS_GIVEN);
    return TARE_OK;
}

tare_status costs_set_up(struct devices *devices, const tare_host *host,
                         const tare_costs *const *given, tare_error *error) {
    for (uint32_t i = 0; i < devices->count; i++) {
        adopt(&devices->items[i], host, (struct figures){0}, COSTS_DEFAULT);
        if (!given && host->cache_folder)
            recall(&devices->items[i], host);
    }
    tare_status status = TARE_OK;
    for (; !status && given && *given; given++)
        status = take_given(devices, host, *given, error);
    return status;
}
