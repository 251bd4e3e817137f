#include "runtime/devices/allocator.h"

#include "runtime/devices/machine.h"
#include "support/numbers.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { MIN_MAPPED_BYTES = 64 << 10 };

static char *map(uint64_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Maps a little more and trims both ends, since only aligned ranges get huge pages. */
static char *map_huge(uint64_t bytes) {
    char *memory = map(bytes + HUGE_PAGE_BYTES);
    if (!memory)
        return NULL;
    uint64_t lead = -(uintptr_t)memory % HUGE_PAGE_BYTES;
    if (lead)
        munmap(memory, lead);
    munmap(memory + lead + bytes, HUGE_PAGE_BYTES - lead);
    madvise(memory + lead, bytes, MADV_HUGEPAGE);
    return memory + lead;
}

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    if (bytes > PTRDIFF_MAX)
        return NULL;
    if (bytes >= HUGE_PAGE_BYTES)
        return map_huge(round_up(bytes, machine_page_bytes()));
    if (bytes >= MIN_MAPPED_BYTES)
        return map(bytes);
    void *memory;
    return posix_memalign(&memory, max_u64(alignment, sizeof(void *)), bytes) ? NULL : memory;
}

static void release(void *context, void *memory, uint64_t bytes) {
    (void)context;
    if (bytes >= MIN_MAPPED_BYTES)
        munmap(memory, bytes);
    else
        free(memory);
}

const tare_allocator default_allocator = {.allocate = allocate, .release = release};

bool allocator_gives_zeros(const tare_allocator *allocator, uint64_t bytes) {
    return allocator->allocate == allocate && bytes >= MIN_MAPPED_BYTES;
}
