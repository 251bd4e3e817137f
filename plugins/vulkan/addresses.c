#include "plugins/vulkan/addresses.h"

#include "plugins/vulkan/kernels/operands.h"
#include "support/memory.h"
#include "support/numbers.h"

struct search {
    struct addresses *addresses;
    const struct gpu *gpu;
    const tare_work *work;
    uint64_t mirrors_end; /* in the block's buffer */
    bool has_room;
};

static void note_buffers(struct search *search, uint64_t first, uint64_t count) {
    uint64_t **addresses = &search->addresses->memory.addresses;
    search->has_room &=
        memory_reserve(search->gpu->host->allocator, addresses, first + count, sizeof **addresses);
    for (uint64_t i = first; search->has_room && i < first + count; i++) {
        const struct buffer *buffer = search->work->buffers[i].handle;
        (*addresses)[i] = buffer ? buffer->address : 0;
    }
}

static void note_operand(struct search *search, const tare_operand *operand) {
    note_buffers(search, operand->buffer,
                 operand->part_rows ? divide_up(operand->shape[0], operand->part_rows) : 1);
}

static bool is_written(const tare_work *work, const tare_operand *operand) {
    for (uint32_t g = 0; g < work->group_count; g++)
        for (uint32_t n = 0; n < work->groups[g]->node_count; n++)
            if (work->nodes[work->groups[g]->first + n]->result->storage == operand->storage)
                return true;
    return false;
}

/* Mirrors are found by address. That is safe because a card's arenas, whose bytes are used again,
 * are never mapped. */
static void try_mirroring(struct search *search, const tare_operand *input) {
    struct kernel_memory *memory = &search->addresses->memory;
    const struct buffer *buffer = search->work->buffers[input->buffer].handle;
    if (input->type != TARE_TYPE_I32 || input->flags & TARE_OPERAND_WEIGHT || !buffer ||
        !buffer->data || !adapter_is_discrete(&search->gpu->adapter) ||
        memory->mirror_count == KERNEL_MAX_MIRRORS)
        return;
    uint64_t original = buffer->address + input->offset, bytes = operand_span(input);
    uint64_t offset = round_up(search->mirrors_end, KERNEL_ALIGNMENT);
    if (!bytes || offset + bytes > BLOCK_BUFFER_BYTES || kernels_mirror(memory, original, bytes) ||
        is_written(search->work, input))
        return;
    search->addresses->copies[memory->mirror_count].source = buffer->handle;
    search->addresses->copies[memory->mirror_count].region =
        (VkBufferCopy){input->offset, offset, bytes};
    memory->mirrors[memory->mirror_count++] =
        (struct kernel_mirror){original, bytes, search->gpu->block.address + offset};
    search->mirrors_end = offset + bytes;
}

static void note_node(struct search *search, const tare_node *node) {
    note_operand(search, node->result);
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            note_operand(search, node->inputs[i]);
            try_mirroring(search, node->inputs[i]);
        }
    }
}

bool addresses_open(struct addresses *addresses, const struct gpu *gpu, const tare_work *work) {
    struct search search = {addresses, gpu, work, sizeof(struct kernel_block), .has_room = true};
    for (uint32_t g = 0; g < work->group_count; g++) {
        const tare_group *group = work->groups[g];
        if (group->workspace_bytes)
            note_buffers(&search, group->workspace_buffer, 1);
        for (uint32_t n = 0; n < group->node_count; n++)
            note_node(&search, work->nodes[group->first + n]);
    }
    return search.has_room;
}

void addresses_record_mirroring(const struct addresses *addresses, const struct gpu *gpu,
                                VkCommandBuffer buffer) {
    for (uint32_t i = 0; i < addresses->memory.mirror_count; i++)
        vkCmdCopyBuffer(buffer, addresses->copies[i].source, gpu->block.handle, 1,
                        &addresses->copies[i].region);
}

void addresses_close(struct addresses *addresses) {
    memory_free(addresses->memory.addresses);
}
