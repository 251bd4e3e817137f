/* The checks that the other tests rest on can fail. These call Vulkan directly. */
#include "tests/plugins/vulkan/cards.h"

#include <vulkan/vulkan.h>

static VkInstance instance;
static VkDevice device;

TestSuite(layer, .fini = end_card_test, .timeout = 300);

#define INFO(type, tag, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})

enum { LOCAL_TYPE, MAPPABLE_TYPE };

static void start(struct card card) {
    INSTALL_CARDS(card);
    const VkApplicationInfo *application =
        INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2);
    cr_assert(!vkCreateInstance(
        INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application), NULL,
        &instance));
    VkPhysicalDevice physical;
    cr_assert(!vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    const VkDeviceQueueCreateInfo *queue = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                                .queueCount = 1, .pQueuePriorities = &(float){1});
    cr_assert(!vkCreateDevice(physical,
                              INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO,
                                   .queueCreateInfoCount = 1, .pQueueCreateInfos = queue),
                              NULL, &device));
}

/* Also forgets what the test did wrong on purpose. */
static void stop(void) {
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    cr_expect_eq(layer_card_counts(0).live_total, 0);
    take_messages();
    layer_set_cards(NULL, 0);
}

static VkResult allocate(uint64_t bytes, uint32_t type, VkDeviceMemory *memory) {
    return vkAllocateMemory(device,
                            INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO,
                                 .allocationSize = bytes, .memoryTypeIndex = type),
                            NULL, memory);
}

Test(layer, a_full_heap_refuses_or_spills) {
    start((struct card){.heap_bytes = 4 * MIB, .foreign_bytes = MIB});
    VkDeviceMemory first, second;
    cr_assert(!allocate(3 * MIB, LOCAL_TYPE, &first));
    cr_assert_eq(allocate(1, LOCAL_TYPE, &second), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    layer_card(0)->spills = true;
    cr_assert(!allocate(MIB, LOCAL_TYPE, &second));
    struct card_counts counts = layer_card_counts(0);
    cr_expect(counts.heap_bytes == 3 * MIB && counts.system_bytes == MIB && counts.live_total == 3);
    vkFreeMemory(device, first, NULL);
    vkFreeMemory(device, second, NULL);
    cr_expect_eq(layer_card_counts(0).heap_bytes, 0);
    stop();
}

Test(layer, the_allocation_limit_is_enforced) {
    start((struct card){.max_allocation_bytes = MIB});
    VkDeviceMemory memory;
    cr_expect(allocate(MIB + 1, LOCAL_TYPE, &memory) && layer_counts().misuse);
    stop();
}

/* All of lavapipe's memory can be mapped, so validation objects only if it lies above the layer. */
Test(layer, both_layers_refuse_to_map_the_heap) {
    start((struct card){0});
    VkDeviceMemory memory;
    cr_assert(!allocate(MIB, LOCAL_TYPE, &memory));
    cr_expect(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &(void *){NULL}));
    cr_expect(layer_counts().misuse && strstr(take_messages(), "VUID-vkMapMemory-memory-00682"));
    vkFreeMemory(device, memory, NULL);
    stop();
}

Test(layer, validation_checks_synchronisation) {
    start((struct card){0});
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkCommandPool pool;
    VkCommandBuffer commands;
    cr_assert(!vkCreateBuffer(device,
                              INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = KIB,
                                   .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT),
                              NULL, &buffer));
    cr_assert(!allocate(MIB, MAPPABLE_TYPE, &memory));
    cr_assert(!vkBindBufferMemory(device, buffer, memory, 0));
    cr_assert(!vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO),
                                   NULL, &pool));
    cr_assert(
        !vkAllocateCommandBuffers(device,
                                  INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = pool, .commandBufferCount = 1),
                                  &commands));
    vkBeginCommandBuffer(commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO));
    vkCmdFillBuffer(commands, buffer, 0, KIB, 1);
    cr_expect_str_empty(take_messages());
    vkCmdFillBuffer(commands, buffer, 0, KIB, 2);
    cr_expect(strstr(take_messages(), "WRITE-AFTER-WRITE"));
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, memory, NULL);
    stop();
}
