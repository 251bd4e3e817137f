/* What a card says about itself. */
#include "tests/plugins/vulkan/layer/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Points `name` at a structure in a chain, and runs the next statement if there is one. */
#define WITH(type, name, chain, tag)                                                               \
    for (__typeof__(type) *(name) = find_in_chain(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag); \
         name; (name) = NULL)

static void disguise(const struct card *card, VkPhysicalDeviceProperties *properties) {
    static const VkPhysicalDeviceType types[] = {
        [CARD_DISCRETE] = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
        [CARD_INTEGRATED] = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        [CARD_SOFTWARE] = VK_PHYSICAL_DEVICE_TYPE_CPU};
    properties->deviceType = types[card->kind];
    properties->limits.maxStorageBufferRange = min_u64(card->max_binding_bytes, UINT32_MAX);
    snprintf(properties->deviceName, sizeof properties->deviceName, "%s", card->name);
}

/* Drivers do not agree on a card's UUID. */
static void write_uuid(const struct card *card, uint8_t *uuid) {
    const uint32_t words[VK_UUID_SIZE / 4] = {card->slot, card->driver};
    memcpy(uuid, words, VK_UUID_SIZE);
}

static void write_driver(const struct card *card, VkDriverId *id, char *name) {
    *id = card->driver;
    snprintf(name, VK_MAX_DRIVER_NAME_SIZE, "driver %u", card->driver);
}

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    below.GetPhysicalDeviceProperties(physical, properties);
    disguise(&board_of_physical(physical)->card, properties);
}

static void get_properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *all) {
    const struct card *card = &board_of_physical(physical)->card;
    below.GetPhysicalDeviceProperties2(physical, all);
    disguise(card, &all->properties);
    WITH(VkPhysicalDeviceVulkan11Properties, core, all, VULKAN_1_1_PROPERTIES) {
        core->maxMemoryAllocationSize = card->max_allocation_bytes;
        write_uuid(card, core->deviceUUID);
    }
    WITH(VkPhysicalDeviceMaintenance3Properties, limits, all, MAINTENANCE_3_PROPERTIES) {
        limits->maxMemoryAllocationSize = card->max_allocation_bytes;
    }
    WITH(VkPhysicalDeviceIDProperties, id, all, ID_PROPERTIES) {
        write_uuid(card, id->deviceUUID);
    }
    WITH(VkPhysicalDeviceVulkan12Properties, core, all, VULKAN_1_2_PROPERTIES) {
        write_driver(card, &core->driverID, core->driverName);
    }
    WITH(VkPhysicalDeviceDriverProperties, driver, all, DRIVER_PROPERTIES) {
        write_driver(card, &driver->driverID, driver->driverName);
    }
    WITH(VkPhysicalDevicePCIBusInfoPropertiesEXT, bus, all, PCI_BUS_INFO_PROPERTIES_EXT) {
        bus->pciBus = card->slot;
        bus->pciDomain = bus->pciDevice = bus->pciFunction = 0;
    }
}

static void get_features2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *all) {
    below.GetPhysicalDeviceFeatures2(physical, all);
    WITH(VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR, statistics, all,
         PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR) {
        statistics->pipelineExecutableInfo = board_of_physical(physical)->card.has_statistics;
    }
}

static void set_extension(VkExtensionProperties *list, uint32_t *count, const char *name,
                          bool is_offered) {
    for (uint32_t i = 0; i < *count; i++)
        if (strcmp(list[i].extensionName, name) == 0)
            list[i] = list[--*count];
    if (!is_offered)
        return;
    list[*count].specVersion = 1;
    snprintf(list[(*count)++].extensionName, VK_MAX_EXTENSION_NAME_SIZE, "%s", name);
}

static VkResult list_extensions(VkPhysicalDevice physical, const char *layer_name, uint32_t *room,
                                VkExtensionProperties *out) {
    if (layer_name)
        return below.EnumerateDeviceExtensionProperties(physical, layer_name, room, out);
    const struct card *card = &board_of_physical(physical)->card;
    uint32_t count = 0;
    VkResult result = below.EnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
    if (result || (result = layer_enter(NULL, "vkEnumerateDeviceExtensionProperties")))
        return result;
    VkExtensionProperties *list = grow(NULL, 0, (count + 3) * sizeof *list);
    below.EnumerateDeviceExtensionProperties(physical, NULL, &count, list);
    set_extension(list, &count, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME,
                  card->usage != USAGE_NOT_OFFERED);
    set_extension(list, &count, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, card->kind != CARD_SOFTWARE);
    set_extension(list, &count, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME,
                  card->has_statistics);
    result = list_items(list, count, sizeof *list, room, out);
    free(list);
    return result;
}

static void get_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
    heap_describe(&board_of_physical(physical)->card, memory);
}

static void get_memory2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2 *all) {
    LOCKED;
    const struct board *board = board_of_physical(physical);
    const struct card *card = &board->card;
    heap_describe(card, &all->memoryProperties);
    WITH(VkPhysicalDeviceMemoryBudgetPropertiesEXT, budget, all, MEMORY_BUDGET_PROPERTIES_EXT) {
        if (card->usage == USAGE_NOT_OFFERED)
            layer_note_misuse("the budget was read from a card that does not offer it");
        uint64_t omitted = card->usage == USAGE_WHOLE ? 0 : board->pipeline_heap_bytes;
        *budget = (VkPhysicalDeviceMemoryBudgetPropertiesEXT){
            budget->sType, budget->pNext,
            .heapBudget = {card->heap_bytes - card->foreign_bytes,
                           all->memoryProperties.memoryHeaps[1].size},
            .heapUsage = {board->counts.heap_bytes - omitted, board->counts.system_bytes}};
    }
}

static const VkQueueFamilyProperties families[FAMILY_COUNT] = {
    [FAMILY_COMPUTE] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT,
                        1,
                        64,
                        {1, 1, 1}},
    [FAMILY_TRANSFER] = {VK_QUEUE_TRANSFER_BIT, 1, 0, {1, 1, 1}}};

static void list_families(VkPhysicalDevice physical, uint32_t *room, VkQueueFamilyProperties *out) {
    list_items(families, 1 + board_of_physical(physical)->card.has_transfer_queue, sizeof *families,
               room, out);
}

static void list_families2(VkPhysicalDevice physical, uint32_t *room,
                           VkQueueFamilyProperties2 *out) {
    VkQueueFamilyProperties plain[FAMILY_COUNT];
    list_families(physical, room, out ? plain : NULL);
    for (uint32_t i = 0; out && i < *room; i++)
        out[i].queueFamilyProperties = plain[i];
}

const struct hook property_hooks[] = {HOOK(GetPhysicalDeviceProperties, get_properties),
                                      HOOK(GetPhysicalDeviceProperties2, get_properties2),
                                      HOOK(GetPhysicalDeviceFeatures2, get_features2),
                                      HOOK(EnumerateDeviceExtensionProperties, list_extensions),
                                      HOOK(GetPhysicalDeviceMemoryProperties, get_memory),
                                      HOOK(GetPhysicalDeviceMemoryProperties2, get_memory2),
                                      HOOK(GetPhysicalDeviceQueueFamilyProperties, list_families),
                                      HOOK(GetPhysicalDeviceQueueFamilyProperties2, list_families2),
                                      {0}};
