#include "runtime/execute/commands.h"

#include "runtime/devices/machine.h"
#include "runtime/execute/transfer.h"
#include "runtime/place/timing.h"
#include "support/error.h"

struct commands commands_for(const struct schedule *schedule, const struct segment *segment,
                             uint32_t first, uint32_t count, const tare_buffer *buffers) {
    return (struct commands){.schedule = schedule,
                             .segment = segment,
                             .work = {.struct_size = sizeof(tare_work),
                                      .group_count = count,
                                      .groups = (const tare_group *const *)schedule->groups +
                                                segment->first_group + first,
                                      .nodes = schedule->nodes,
                                      .buffers = buffers}};
}

tare_status commands_prepare(struct commands *commands, const tare_program *program,
                             tare_error *error) {
    const struct device *device = commands->segment->device;
    if (!device)
        return TARE_OK;
    const struct devices *devices = &program->plan->runtime->devices;
    for (uint32_t d = 0; d < devices->usable_count; d++)
        if (devices->usable[d] == device)
            commands->work.pipelines = program->pipelines[d];
    tare_status status =
        device->plugin->prepare(device->own, &commands->work, &commands->handle, error);
    if (status)
        error_prefix(error, "preparing %s", device->info.name);
    commands->is_prepared = !status;
    return status;
}

void commands_discard(struct commands *commands) {
    const struct device *device = commands->segment->device;
    if (commands->is_prepared)
        device->plugin->discard(device->own, commands->handle);
    commands->is_prepared = false;
}

static tare_status run_transfer(const struct commands *commands, const tare_plan *plan,
                                const int64_t *sizes, tare_error *error) {
    return move_operand((struct mover){plan, commands->work.buffers, error},
                        commands->work.nodes[commands->segment->first_node], sizes);
}

tare_status commands_run(const struct commands *commands, const struct commands *beside,
                         const tare_plan *plan, tare_launch launch, tare_error *error) {
    const struct device *device = commands->segment->device;
    if (!device)
        return run_transfer(commands, plan, launch.sizes, error);
    launch.struct_size = sizeof launch;
    tare_fence done = 0;
    tare_status status =
        device->plugin->launch(device->own, commands->handle, &launch, &done, error);
    if (status)
        return status;
    if (beside)
        status = run_transfer(beside, plan, launch.sizes, error);
    tare_status waited = device_wait(device, done, status ? NULL : error);
    return status ? status : waited;
}

tare_status commands_run_once(struct commands *commands, const tare_program *program,
                              tare_error *error) {
    const int32_t never = 0;
    tare_status status = commands_prepare(commands, program, error);
    if (!status)
        status =
            commands_run(commands, NULL, program->plan, (tare_launch){.cancelled = &never}, error);
    commands_discard(commands);
    return status;
}

tare_status commands_time(const struct commands *commands, const tare_plan *plan,
                          tare_launch launch, tare_step *step, tare_error *error) {
    const struct device *device = commands->segment->device;
    const tare_group *group = commands->work.groups[0];
    const tare_node *const *nodes = commands->work.nodes + group->first;
    *step = (tare_step){.struct_size = sizeof *step,
                        .name = node_name(plan, nodes[group->node_count - 1])};
    if (device) {
        step->node_count = group->node_count;
        step->device = device->info.name;
        step->predicted_seconds = device->costs.launch_seconds;
        for (uint32_t n = 0; n < group->node_count; n++)
            step->predicted_seconds +=
                node_seconds(&device->costs, plan->graph,
                             ((const struct planned_node *)nodes[n])->origin, launch.sizes);
    } else {
        const struct devices *devices = &plan->runtime->devices;
        uint32_t to = storage_space(plan, nodes[0]->result->storage);
        step->device = space_name(devices, to);
        step->copied_bytes = operand_span(nodes[0]->result, launch.sizes);
        step->predicted_seconds =
            transfer_seconds(devices, storage_space(plan, nodes[0]->inputs[0]->storage), to,
                             (double)step->copied_bytes);
    }
    step->start_seconds = machine_seconds();
    tare_status status = commands_run(commands, NULL, plan, launch, error);
    step->seconds = machine_seconds() - step->start_seconds;
    return status;
}
