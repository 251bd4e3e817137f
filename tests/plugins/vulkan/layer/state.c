/* Settings, counts and faults. */
#include "tests/plugins/vulkan/layer/state.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct layer layer;
struct below below;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static struct fault {
    enum fault_kind kind;
    const char *name;
    uint64_t call;
} fault;

int layer_lock(void) {
    return pthread_mutex_lock(&lock);
}

void layer_unlock(const int *held) {
    (void)held;
    pthread_mutex_unlock(&lock);
}

static uint64_t or_default(uint64_t value, uint64_t fallback) {
    return value ? value : fallback;
}

void layer_set_cards(const struct card *cards, uint32_t count) {
    LOCKED;
    if (layer.counts.live_instances || count > LAYER_MAX_CARDS)
        abort();
    layer = (struct layer){.board_count = count};
    fault = (struct fault){0};
    for (uint32_t i = 0; i < count; i++) {
        struct card *card = &layer.boards[i].card;
        *card = cards[i];
        card->name = card->name ? card->name : "Test card";
        card->slot = or_default(card->slot, 100 + i);
        card->driver = or_default(card->driver, VK_DRIVER_ID_MESA_LLVMPIPE);
        card->heap_bytes = or_default(card->heap_bytes, DEFAULT_HEAP_BYTES);
        card->pipeline_bytes = or_default(card->pipeline_bytes, DEFAULT_PIPELINE_BYTES);
        card->scratch_bytes = or_default(card->scratch_bytes, DEFAULT_SCRATCH_BYTES);
        card->max_allocation_bytes = or_default(card->max_allocation_bytes, 2 * GIB);
        card->max_binding_bytes = or_default(card->max_binding_bytes, 128 * MIB);
    }
}

__attribute__((constructor)) static void set_default_card(void) {
    layer_set_cards(&(struct card){0}, 1);
}

struct card *layer_card(uint32_t index) {
    return &layer.boards[index].card;
}

struct card_counts layer_card_counts(uint32_t index) {
    LOCKED;
    return layer.boards[index].counts;
}

struct layer_counts layer_counts(void) {
    LOCKED;
    return layer.counts;
}

void layer_set_fault(enum fault_kind kind, const char *name, uint64_t call) {
    LOCKED;
    fault = (struct fault){kind, name, call};
    layer.counts.calls = 0;
    layer.counts.faulted = NULL;
}

VkResult layer_enter(struct board *board, const char *name) {
    LOCKED;
    VkResult shortage = board ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (fault.kind == FAULT_EXHAUSTION && layer.counts.faulted) {
        layer.counts.faulted = name;
        return shortage;
    }
    bool confuses_validation = strstr(name, "Enumerate") || strstr(name, "ExecutableProperties") ||
                               strcmp(name, "vkQueueSubmit") == 0;
    bool is_chosen = fault.name ? strcmp(fault.name, name) == 0
                                : fault.kind == FAULT_LOSS || !confuses_validation;
    if (!is_chosen || (fault.kind == FAULT_LOSS && !board) || ++layer.counts.calls != fault.call)
        return VK_SUCCESS;
    layer.counts.faulted = name;
    if (fault.kind != FAULT_LOSS)
        return shortage;
    board->is_lost = true;
    return VK_SUCCESS;
}

void layer_note_misuse(const char *what) {
    LOCKED;
    if (!layer.counts.misuse)
        layer.counts.misuse = what;
}

void *find_in_chain(const void *chain, VkStructureType type) {
    VkBaseOutStructure *link = (VkBaseOutStructure *)chain;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

VkResult list_items(const void *items, uint32_t count, size_t item_bytes, uint32_t *room,
                    void *out) {
    *room = out ? min_u64(*room, count) : count;
    if (out)
        memcpy(out, items, *room * item_bytes);
    return *room < count ? VK_INCOMPLETE : VK_SUCCESS;
}

void *grow(void *memory, size_t old_bytes, size_t bytes) {
    char *grown = realloc(memory, bytes);
    if (!grown)
        abort();
    memset(grown + old_bytes, 0, bytes - old_bytes);
    return grown;
}
