/* The record of every live object. Lavapipe's handles are addresses, so no two are equal. A record
 * is removed before its object is destroyed, since another thread may get the address next. */
#include "tests/plugins/vulkan/layer/state.h"

#include <stdlib.h>

static struct object *objects;

void *object_add(struct board *board, enum object_kind kind, const void *handle, size_t bytes) {
    LOCKED;
    struct object *object = grow(NULL, 0, bytes);
    *object = (struct object){.next = objects, .handle = handle, .kind = kind, .board = board};
    board->counts.made[kind]++;
    board->counts.made_total++;
    board->counts.live_total++;
    return objects = object;
}

static struct object **link_to(const void *handle) {
    struct object **link = &objects;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    if (handle && !*link)
        layer_note_misuse("an object was used that does not exist");
    return link;
}

void *object_find(const void *handle) {
    LOCKED;
    return *link_to(handle);
}

void object_remove(const void *handle) {
    LOCKED;
    struct object **link = link_to(handle), *object = *link;
    if (!object)
        return;
    *link = object->next;
    heap_return(object->board, &object->charge);
    object->board->counts.live_total--;
    free(object);
}

struct board *board_of(const void *handle) {
    const struct object *object = object_find(handle);
    if (!object)
        abort();
    return object->board;
}

#define DEFINE_PAIR(type)                                                                          \
    static VkResult create_##type(VkDevice device, const Vk##type##CreateInfo *info,               \
                                  const VkAllocationCallbacks *allocator, Vk##type *made) {        \
        ENTER(device, Create##type);                                                               \
        if (!(result = below.Create##type(device, info, allocator, made)))                         \
            object_add(board_of(device), OBJECT_OTHER, *made, sizeof(struct object));              \
        return result;                                                                             \
    }                                                                                              \
    static void destroy_##type(VkDevice device, Vk##type handle,                                   \
                               const VkAllocationCallbacks *allocator) {                           \
        object_remove(handle);                                                                     \
        below.Destroy##type(device, handle, allocator);                                            \
    }
PLAIN_OBJECTS(DEFINE_PAIR)

#define HOOK_PAIR(type) HOOK(Create##type, create_##type), HOOK(Destroy##type, destroy_##type),
const struct hook object_hooks[] = {PLAIN_OBJECTS(HOOK_PAIR){0}};
