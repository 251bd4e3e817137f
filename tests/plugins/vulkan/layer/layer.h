/* A Vulkan layer that makes lavapipe look like graphics cards, and keeps its own count of what is
 * asked of them. A test links to it, so both see one state. Unconfigured, it shows one discrete
 * card.
 *
 * It also takes liberties that the specification gives a real card and lavapipe does not use, so
 * that missing synchronisation gives wrong results: new memory is full of 0xFF, dispatches with no
 * barrier between them run in reverse, and a submit runs only once something waits for it. */
#ifndef TARE_TESTS_VULKAN_LAYER_H
#define TARE_TESTS_VULKAN_LAYER_H

#include <stdbool.h>
#include <stdint.h>

#define LAYER_API __attribute__((visibility("default")))

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

enum { LAYER_MAX_CARDS = 4 };

#define DEFAULT_HEAP_BYTES (8 * GIB)
#define DEFAULT_PIPELINE_BYTES (128 * KIB)
#define DEFAULT_SCRATCH_BYTES (2 * MIB)

enum card_kind {
    CARD_DISCRETE,   /* a heap that cannot be mapped, beside one of system memory */
    CARD_INTEGRATED, /* one heap, all of it mappable */
    CARD_SOFTWARE    /* the same, and it admits to being a CPU */
};

/* What VK_EXT_memory_budget gives as a heap's usage. */
enum card_usage { USAGE_WHOLE, USAGE_OMITS_PIPELINES, USAGE_NOT_OFFERED };

/* Zero means default. */
struct card {
    enum card_kind kind;
    enum card_usage usage;
    const char *name;
    uint32_t slot;   /* equal for one card under two drivers; default: a slot of its own */
    uint32_t driver; /* a VkDriverId; default: lavapipe's */
    uint64_t heap_bytes;
    uint64_t pipeline_bytes; /* taken as each is created */
    uint64_t scratch_bytes;  /* taken by a device's first submit that dispatches */
    uint64_t foreign_bytes;  /* held by another program, and missing from the heap's budget */
    uint64_t hidden_bytes;   /* the same, but the budget does not show it */
    uint64_t max_allocation_bytes;
    uint64_t max_binding_bytes;
    uint64_t workgroup_nanoseconds; /* makes it slow */
    bool spills;                    /* what does not fit goes to system memory, with no error */
    bool has_mappable_heap;         /* as with a resizable BAR */
    bool has_transfer_queue;        /* in a family of its own */
    bool has_statistics;            /* VK_KHR_pipeline_executable_properties */
    bool skips_dispatches;          /* only counts and times them, and every output is zero */
};

enum object_kind {
    OBJECT_DEVICE,
    OBJECT_MEMORY,
    OBJECT_BUFFER,
    OBJECT_SHADER,
    OBJECT_PIPELINE,
    OBJECT_PIPELINE_CACHE,
    OBJECT_COMMAND_POOL,
    OBJECT_COMMAND_BUFFER,
    OBJECT_OTHER, /* layouts and semaphores */
    OBJECT_KINDS
};

struct card_counts {
    uint64_t made[OBJECT_KINDS];
    uint64_t made_total;
    uint64_t live_total;
    uint64_t heap_bytes; /* allocations in whole pages of 64 KiB, pipelines and scratch */
    uint64_t peak_heap_bytes;
    uint64_t system_bytes; /* in a discrete card's other heap */
    uint64_t peak_system_bytes;
    uint64_t spilled_bytes; /* ever */
    uint64_t refusals;      /* for lack of room in the heap */
    uint64_t largest_allocation_bytes;
    uint64_t allocated_bytes; /* as asked for, in any heap */
    /* The most that was allocated when a pipeline or scratch was charged. */
    uint64_t allocated_before_pipelines_bytes;
    uint64_t cached_pipelines; /* those that a pipeline cache already held */
    uint64_t recordings;       /* of command buffers that dispatch */
    uint64_t submits;
    uint64_t transfer_submits; /* those of them on the transfer queue */
    uint64_t dispatches;
    uint64_t workgroups;
    uint64_t most_submit_workgroups;
    uint64_t copied_bytes;
};

enum fault_kind {
    FAULT_MEMORY,     /* the call fails for lack of memory, once */
    FAULT_EXHAUSTION, /* so does every later call, whatever its name */
    FAULT_LOSS /* from the call on, every submit and wait on its card finds the device lost */
};

struct layer_counts {
    uint64_t live_instances;
    uint64_t calls;      /* that can fail, since the last layer_set_fault; of its name, if any */
    const char *faulted; /* the last call that met the fault, or null */
    const char *misuse;  /* the first thing done that a real card would not survive, or null */
};

/* Sets the cards, in the order they are listed, and clears counts and faults. No instance may
 * exist. The loader must offer a lavapipe device for each. */
LAYER_API void layer_set_cards(const struct card *cards, uint32_t count);
/* A card's settings, with defaults filled in. Sizes may be changed between calls of Vulkan. */
LAYER_API struct card *layer_card(uint32_t index);
/* At the `call`th fallible call from now, counted from 1; 0 for none. With a `name`, only those
 * calls count. Four run out of memory only by name, since the validation layer does not survive it:
 * it calls vkEnumeratePhysicalDevices, vkEnumerateDeviceExtensionProperties and
 * vkGetPipelineExecutablePropertiesKHR itself, and takes a failed vkQueueSubmit for a running one.
 */
LAYER_API void layer_set_fault(enum fault_kind kind, const char *name, uint64_t call);

LAYER_API struct card_counts layer_card_counts(uint32_t index);
LAYER_API struct layer_counts layer_counts(void);

#endif
