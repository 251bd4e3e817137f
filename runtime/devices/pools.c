#include "runtime/devices/pools.h"

#include "runtime/devices/allocator.h"
#include "runtime/devices/machine.h"
#include "runtime/devices/workers.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

/* The runtime's code and its lists of plugins and devices. A fixed figure, so that a plan does not
 * depend on how long the paths are. */
enum { RUNTIME_BYTES = 256 << 10 };

static tare_status set_budget(struct pools *pools, const tare_budget *budget, tare_error *error) {
    for (uint32_t i = 0; budget->pool && i < pools->count; i++) {
        tare_pool_info *info = &pools->items[i].info;
        if (strcmp(info->name, budget->pool) == 0) {
            info->budget_bytes = budget->bytes;
            info->budget_source = "set by the caller";
            return TARE_OK;
        }
    }
    return fail(error, TARE_ERROR_ARGUMENT,
                "a budget names the pool '%s', which is neither 'host' nor a device with memory of "
                "its own",
                budget->pool ? budget->pool : "");
}

tare_status pools_create(struct pools *pools, struct devices *devices,
                         const struct plugins *plugins, const tare_runtime_options *options,
                         uint32_t worker_count, struct region *region, tare_error *error) {
    struct available_memory available;
    struct kernel kernel = {.root = ""};
    machine_available_memory(&kernel, (uint64_t)worker_count * WORKER_STACK_BYTES + HUGE_PAGE_BYTES,
                             &available);
    /* A limit that was overlooked would be found by the kernel's killer. */
    tare_status status = kernel_status(&kernel, "how much memory is available", error);
    if (status)
        return status;
    const char *source = region_string(region, available.source);
    pools->items = region_allocate(region, 1 + devices->count, sizeof *pools->items);
    if (!pools->items || !source)
        return fail_memory(error, "listing pools");
    pools->items[pools->count++] = (struct pool){
        .info = {sizeof(tare_pool_info), "host", available.bytes, source},
        .common_bytes = saturating_add(options->process_bytes,
                                       RUNTIME_BYTES + worker_count * WORKER_RESIDENT_BYTES)};
    for (uint32_t i = 0; i < plugins->count; i++)
        if (plugins->items[i].table)
            pools->items[HOST_POOL].common_bytes = saturating_add(
                pools->items[HOST_POOL].common_bytes, plugins->items[i].table->resident_bytes);
    for (uint32_t i = 0; i < devices->count; i++) {
        struct device *device = &devices->items[i];
        if (!device->own->pool_bytes)
            continue;
        device->pool = pools->count++;
        device->info.pool = device->info.name;
        pools->items[device->pool].info = (tare_pool_info){
            sizeof(tare_pool_info), device->info.name, device->own->pool_bytes, "the device"};
    }
    for (uint32_t i = 0; !status && i < options->budget_count; i++)
        status = set_budget(pools, &options->budgets[i], error);
    return status;
}

static uint64_t share_of(const struct pools *pools, uint32_t pool, const tare_ledger *ledgers) {
    return ledgers ? ledgers[pool].total - pools->items[pool].common_bytes : 0;
}

uint64_t pools_room(const struct pools *pools, uint32_t pool, const tare_ledger *held) {
    const struct pool *account = &pools->items[pool];
    return account->info.budget_bytes - (account->held_bytes - share_of(pools, pool, held));
}

static tare_status check_room(const struct pool *pool, uint64_t room, const tare_ledger *ledger,
                              tare_error *error) {
    uint64_t others_bytes = pool->info.budget_bytes - room;
    if (ledger->total <= room)
        return TARE_OK;
    return fail(error, TARE_ERROR_BUDGET,
                "the plan needs %s of pool %s, %s more than %s budget of %s (%s); the smallest "
                "budget that would do is %" PRIu64 " bytes",
                size_text(ledger->total).text, pool->info.name,
                size_text(ledger->total - room).text,
                others_bytes ? "other programs leave of its" : "its",
                size_text(pool->info.budget_bytes).text, pool->info.budget_source,
                saturating_add(ledger->min_budget, others_bytes));
}

tare_status pools_reserve(struct pools *pools, const tare_ledger *ledgers, const tare_ledger *held,
                          tare_error *error) {
    tare_status status = TARE_OK;
    pthread_mutex_lock(&pools->lock);
    for (uint32_t i = 0; !status && i < pools->count; i++)
        status = check_room(&pools->items[i], pools_room(pools, i, held), &ledgers[i], error);
    for (uint32_t i = 0; !status && i < pools->count; i++)
        pools->items[i].held_bytes += share_of(pools, i, ledgers) - share_of(pools, i, held);
    pthread_mutex_unlock(&pools->lock);
    return status;
}

void pools_return(struct pools *pools, const tare_ledger *ledgers) {
    for (uint32_t i = 0; i < pools->count; i++)
        pools->items[i].held_bytes -= share_of(pools, i, ledgers);
}
