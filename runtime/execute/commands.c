#include "runtime/execute/commands.h"

#include "support/error.h"

tare_status commands_prepare(struct commands *commands, const struct schedule *schedule,
                             const struct segment *segment, const tare_buffer *buffers,
                             tare_error *error) {
    const struct device *device = segment->device;
    *commands = (struct commands){
        .schedule = schedule,
        .work = {.struct_size = sizeof commands->work,
                 .group_count = segment->group_count,
                 .groups = (const tare_group *const *)schedule->groups + segment->first_group,
                 .nodes = schedule->nodes,
                 .buffers = buffers}};
    tare_status status =
        device->plugin->prepare(device->own, &commands->work, &commands->handle, error);
    if (status)
        error_prefix(error, "preparing %s", device->info.name);
    else
        commands->device = device;
    return status;
}

void commands_discard(struct commands *commands) {
    if (commands->device)
        commands->device->plugin->discard(commands->device->own, commands->handle);
    commands->device = NULL;
}

tare_status commands_run(const struct commands *commands, tare_launch launch, tare_error *error) {
    const struct device *device = commands->device;
    launch.struct_size = sizeof launch;
    tare_fence done = 0;
    tare_status status =
        device->plugin->launch(device->own, commands->handle, &launch, &done, error);
    return status ? status : device_wait(device, done, error);
}
