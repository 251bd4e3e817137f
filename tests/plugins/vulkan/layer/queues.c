/* Queues and waits. Both families feed lavapipe's one queue. A submit without a fence is kept
 * until the host, or a submit that is due, waits for it. Semaphores must be timelines. */
#include "tests/plugins/vulkan/layer/state.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_SEMAPHORES = 4 };
#define SECOND INT64_C(1000000000)

struct points {
    uint32_t count;
    VkSemaphore semaphores[MAX_SEMAPHORES];
    uint64_t values[MAX_SEMAPHORES];
};

struct submit {
    struct submit *next;
    struct points waits, signals;
    uint32_t count;
    VkCommandBuffer commands[];
};

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void queues_open(struct device *device) {
    below.GetDeviceQueue((VkDevice)device->object.handle, 0, 0, &device->real_queue);
    for (int family = 0; family < FAMILY_COUNT; family++)
        device->queues[family] = (struct queue){*(void **)device->object.handle, device, NULL};
}

static void get_queue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue) {
    (void)index;
    *queue = (VkQueue) & ((struct device *)object_find(handle))->queues[family];
}

/* ---- Passing submits on ---- */

static void pass_until(struct device *device, VkSemaphore semaphore, uint64_t value);

static void pass_oldest(struct queue *queue) {
    struct submit *submit = queue->waiting;
    queue->waiting = submit->next;
    VkPipelineStageFlags stages[MAX_SEMAPHORES];
    for (uint32_t i = 0; i < submit->waits.count; i++) {
        pass_until(queue->device, submit->waits.semaphores[i], submit->waits.values[i]);
        stages[i] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    }
    const VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                  NULL,
                                                  submit->waits.count,
                                                  submit->waits.values,
                                                  submit->signals.count,
                                                  submit->signals.values};
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               &values,
                               submit->waits.count,
                               submit->waits.semaphores,
                               stages,
                               submit->count,
                               submit->commands,
                               submit->signals.count,
                               submit->signals.semaphores};
    if (!queue->device->object.board->is_lost &&
        below.QueueSubmit(queue->device->real_queue, 1, &info, VK_NULL_HANDLE))
        layer_note_misuse("the driver below the layer refused a submit");
    for (uint32_t i = 0; i < submit->count; i++)
        commands_add_pending(submit->commands[i], -1);
    free(submit);
}

static bool will_signal(const struct queue *queue, VkSemaphore semaphore, uint64_t value) {
    for (const struct submit *submit = queue->waiting; submit; submit = submit->next)
        for (uint32_t i = 0; i < submit->signals.count; i++)
            if (submit->signals.semaphores[i] == semaphore && submit->signals.values[i] <= value)
                return true;
    return false;
}

static void pass_until(struct device *device, VkSemaphore semaphore, uint64_t value) {
    LOCKED;
    for (struct queue *queue = device->queues; queue < device->queues + FAMILY_COUNT; queue++)
        while (will_signal(queue, semaphore, value))
            pass_oldest(queue);
}

static void pass_all(struct queue *queue) {
    LOCKED;
    while (queue->waiting)
        pass_oldest(queue);
}

/* A lost device drops what it has not begun, and touches no memory once it has said so. */
static VkResult check_loss(struct device *device) {
    LOCKED;
    if (!device->object.board->is_lost)
        return VK_SUCCESS;
    below.QueueWaitIdle(device->real_queue);
    return VK_ERROR_DEVICE_LOST;
}

void queues_close(struct device *device) {
    check_loss(device);
    if (device->queues[FAMILY_COMPUTE].waiting || device->queues[FAMILY_TRANSFER].waiting)
        layer_note_misuse("a device was destroyed with work that nothing had waited for");
}

/* ---- Submitting ---- */

static struct points copy_points(uint32_t count, const VkSemaphore *semaphores,
                                 const uint64_t *values) {
    if (count > MAX_SEMAPHORES || (count && !values))
        abort();
    struct points points = {.count = count};
    for (uint32_t i = 0; i < count; i++) {
        points.semaphores[i] = semaphores[i];
        points.values[i] = values[i];
    }
    return points;
}

static void keep(struct queue *queue, const VkSubmitInfo *info) {
    const VkTimelineSemaphoreSubmitInfo *values =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    struct submit **link = &queue->waiting;
    struct submit *submit =
        grow(NULL, 0, sizeof *submit + info->commandBufferCount * sizeof(VkCommandBuffer));
    submit->waits = copy_points(info->waitSemaphoreCount, info->pWaitSemaphores,
                                values ? values->pWaitSemaphoreValues : NULL);
    submit->signals = copy_points(info->signalSemaphoreCount, info->pSignalSemaphores,
                                  values ? values->pSignalSemaphoreValues : NULL);
    submit->count = info->commandBufferCount;
    for (uint32_t i = 0; i < submit->count; i++)
        commands_add_pending(submit->commands[i] = info->pCommandBuffers[i], 1);
    while (*link)
        link = &(*link)->next;
    *link = submit;
}

static VkResult account(struct queue *queue, const struct work *work) {
    struct object *device = &queue->device->object;
    struct board *board = device->board;
    if (work->dispatches && !device->charge.bytes) {
        device->charge = (struct charge){board->card.scratch_bytes, .is_pipeline = true};
        VkResult result = heap_take(board, &device->charge);
        if (result)
            return result;
    }
    struct card_counts *counts = &board->counts;
    counts->submits++;
    counts->transfer_submits += queue == &queue->device->queues[FAMILY_TRANSFER];
    counts->dispatches += work->dispatches;
    counts->workgroups += work->workgroups;
    counts->copied_bytes += work->copied_bytes;
    counts->most_submit_workgroups = max_u64(counts->most_submit_workgroups, work->workgroups);
    board->busy_until = max_i64(board->busy_until, now()) +
                        (int64_t)(work->workgroups * board->card.workgroup_nanoseconds);
    return VK_SUCCESS;
}

static VkResult submit_work(VkQueue handle, uint32_t count, const VkSubmitInfo *infos,
                            VkFence fence) {
    struct queue *queue = (struct queue *)handle;
    ENTER(queue->device->object.handle, QueueSubmit);
    LOCKED;
    struct work work = {0};
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < infos[i].commandBufferCount; j++)
            commands_add_work(infos[i].pCommandBuffers[j], &work);
    if ((result = check_loss(queue->device)) || (result = account(queue, &work)))
        return result;
    for (uint32_t i = 0; i < count; i++)
        keep(queue, &infos[i]);
    if (fence)
        layer_note_misuse("a submit had a fence, which this layer does not signal");
    return VK_SUCCESS;
}

/* ---- Waiting ---- */

/* Takes the time that a slow card would, or as much of it as the caller allows. */
static VkResult await_card(struct device *device, uint64_t timeout) {
    int64_t left;
    {
        LOCKED;
        left = max_i64(device->object.board->busy_until - now(), 0);
    }
    int64_t sleep = (int64_t)min_u64(left, timeout);
    if (sleep)
        nanosleep(&(struct timespec){sleep / SECOND, sleep % SECOND}, NULL);
    VkResult result = check_loss(device);
    return result || sleep == left ? result : VK_TIMEOUT;
}

static VkResult wait_semaphores(VkDevice handle, const VkSemaphoreWaitInfo *info,
                                uint64_t timeout) {
    ENTER(handle, WaitSemaphores);
    struct device *device = object_find(handle);
    for (uint32_t i = 0; i < info->semaphoreCount; i++)
        pass_until(device, info->pSemaphores[i], info->pValues[i]);
    if ((result = await_card(device, timeout)))
        return result;
    /* Polls would make the count of calls differ from run to run. */
    while ((result = below.WaitSemaphores(handle, info, SECOND / 10)) == VK_TIMEOUT)
        if ((result = check_loss(device)))
            break;
    return result;
}

static VkResult wait_queue(VkQueue handle) {
    struct queue *queue = (struct queue *)handle;
    ENTER(queue->device->object.handle, QueueWaitIdle);
    pass_all(queue);
    result = await_card(queue->device, UINT64_MAX);
    LOCKED;
    return result ? result : below.QueueWaitIdle(queue->device->real_queue);
}

const struct hook queue_hooks[] = {HOOK(GetDeviceQueue, get_queue),
                                   HOOK(QueueSubmit, submit_work),
                                   HOOK(WaitSemaphores, wait_semaphores),
                                   HOOK(QueueWaitIdle, wait_queue),
                                   {0}};
