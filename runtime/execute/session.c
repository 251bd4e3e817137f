/* A session: the buffers of one user of a program, and the commands prepared for them. */
#include "runtime/arguments.h"
#include "runtime/execute/bounds.h"
#include "runtime/execute/commands.h"
#include "runtime/execute/program.h"
#include "runtime/execute/state.h"

#include <string.h>

struct tare_session {
    struct references references;
    tare_program *program;
    const tare_plan *plan;
    int32_t cancelled;
    bool has_lost_device;
    tare_view *views;          /* by port */
    struct commands *commands; /* of each segment of each schedule */
    uint32_t command_count;
    tare_trace_function trace;
    void *trace_context;
    tare_buffer buffers[];
};

static tare_status create_buffers(tare_session *session, tare_error *error) {
    static const char *const purposes[] = {[PURPOSE_ARENA] = "activations",
                                           [PURPOSE_STAGING] = "staging",
                                           [PURPOSE_PORTS] = "inputs and outputs",
                                           [PURPOSE_STATE] = "state"};
    const tare_plan *plan = session->plan;
    memcpy(session->buffers, session->program->buffers, plan->buffer_count * sizeof(tare_buffer));
    tare_status status = TARE_OK;
    for (uint32_t b = 0; !status && b < plan->buffer_count; b++) {
        const struct buffer *planned = &plan->buffers[b];
        if (planned->purpose >= PURPOSE_WEIGHTS)
            continue;
        status = buffer_create(plan->runtime, planned->kind, planned->bytes,
                               purposes[planned->purpose], &session->buffers[b], error);
        if (!status)
            status = buffer_commit(plan->runtime, planned->kind, &session->buffers[b], error);
    }
    return status;
}

static bool is_port(const tare_graph *graph, tare_tensor x) {
    return x && x < graph->tensor_count && graph->tensors[x].root == x &&
           role_is_port(graph->tensors[x].role);
}

static void describe_ports(tare_session *session) {
    const tare_plan *plan = session->plan;
    const tare_graph *graph = plan->graph;
    for (tare_tensor x = 1; x < graph->tensor_count; x++) {
        if (!is_port(graph, x))
            continue;
        const struct tensor *tensor = &graph->tensors[x];
        const struct place *place = &plan->places[plan_storage(plan, plan->port_space, x)];
        tare_view *view = &session->views[tensor->port];
        *view = (tare_view){sizeof *view, tensor->type, tensor->shape.rank,
                            .data = (char *)session->buffers[place->buffer].data + place->offset};
        for (uint32_t axis = 0; axis < view->rank; axis++) {
            view->shape[axis] = dim_max(graph, tensor->shape.dims[axis]);
            view->strides[axis] = tensor->strides[axis];
        }
    }
}

static tare_status prepare_schedule(tare_session *session, const struct schedule *schedule,
                                    tare_error *error) {
    bool is_traced = session->plan->options.flags & TARE_PLAN_TRACED;
    tare_status status = TARE_OK;
    for (uint32_t s = 0; s < schedule->segment_count; s++) {
        const struct segment *segment = &schedule->segments[s];
        uint32_t count = is_traced ? 1 : segment->group_count;
        for (uint32_t g = 0; !status && g < segment->group_count; g += count) {
            struct commands *commands = &session->commands[session->command_count++];
            *commands = commands_for(schedule, segment, g, count, session->buffers);
            status = commands_prepare(commands, session->program, error);
        }
    }
    return status;
}

static tare_status set_up(tare_session *session, tare_error *error) {
    const tare_plan *plan = session->plan;
    const tare_allocator *allocator = &plan->runtime->allocator;
    uint32_t count = 0;
    for (const struct schedule *schedule = plan->schedules; schedule < plan->folding; schedule++)
        count += plan->options.flags & TARE_PLAN_TRACED ? schedule->group_count
                                                        : schedule->segment_count;
    session->views = memory_allocate(allocator, plan->graph->port_count, sizeof(tare_view));
    session->commands = memory_allocate(allocator, count, sizeof(struct commands));
    if (!session->views || !session->commands)
        return fail_memory(error, "opening a session");
    tare_status status = create_buffers(session, error);
    if (!status)
        describe_ports(session);
    for (uint32_t i = 0; !status && i < plan->schedule_count; i++)
        status = prepare_schedule(session, &plan->schedules[i], error);
    return status;
}

static tare_status take_seat(tare_program *program, tare_error *error) {
    uint32_t limit = program->plan->options.session_count;
    for (uint32_t count = program->session_count; count < limit;)
        if (atomic_compare_exchange_weak(&program->session_count, &count, count + 1))
            return TARE_OK;
    return fail(error, TARE_ERROR_BUDGET,
                "cannot open another session: the plan counts the memory of %u at once", limit);
}

tare_status tare_session_open(tare_program *program, tare_session **session, tare_error *error) {
    BEGIN_CONSTRUCTOR(program, session, error);
    const tare_plan *plan = program->plan;
    tare_status status = runtime_check_process(plan->runtime, error);
    if (status || (status = take_seat(program, error)))
        return status;
    tare_session *opened = memory_allocate(
        &plan->runtime->allocator, sizeof *opened + plan->buffer_count * sizeof(tare_buffer), 1);
    if (!opened) {
        program->session_count--;
        return fail_memory(error, "opening a session");
    }
    tare_program_retain(program);
    opened->program = program;
    opened->plan = plan;
    status = set_up(opened, error);
    if (status)
        tare_session_release(opened);
    else
        *session = opened;
    return status;
}

void tare_session_retain(tare_session *session) {
    if (session)
        references_add(&session->references);
}

void tare_session_release(tare_session *session) {
    if (!session || !references_drop(&session->references))
        return;
    tare_program *program = session->program;
    const tare_plan *plan = session->plan;
    if (!runtime_is_inherited(plan->runtime))
        while (session->command_count)
            commands_discard(&session->commands[--session->command_count]);
    for (uint32_t b = 0; b < plan->buffer_count; b++)
        if (plan->buffers[b].purpose < PURPOSE_WEIGHTS)
            buffer_destroy(plan->runtime, plan->buffers[b].kind, &session->buffers[b]);
    memory_free(session->commands);
    memory_free(session->views);
    memory_free(session);
    program->session_count--;
    tare_program_release(program);
}

const tare_view *tare_session_view(const tare_session *session, tare_tensor tensor) {
    if (!session || !is_port(session->plan->graph, tensor))
        return NULL;
    return &session->views[session->plan->graph->tensors[tensor].port];
}

tare_status tare_session_trace(tare_session *session, tare_trace_function function, void *context,
                               tare_error *error) {
    if (!session)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_session_trace: session is null");
    if (!(session->plan->options.flags & TARE_PLAN_TRACED))
        return fail(error, TARE_ERROR_STATE, "tracing needs a plan made with TARE_PLAN_TRACED");
    session->trace = function;
    session->trace_context = context;
    return TARE_OK;
}

static tare_status check_cancel(const tare_session *session, tare_error *error) {
    if (__atomic_load_n(&session->cancelled, __ATOMIC_RELAXED))
        return fail(error, TARE_ERROR_CANCELLED, "the run was cancelled");
    return TARE_OK;
}

static tare_status run_schedule(tare_session *session, const struct schedule *schedule,
                                tare_launch launch, tare_error *error) {
    const tare_plan *plan = session->plan;
    const struct commands *end = session->commands + session->command_count;
    tare_status status = check_cancel(session, error);
    for (const struct commands *commands = session->commands; !status && commands < end;
         commands++) {
        if (commands->schedule != schedule)
            continue;
        if ((status = check_cancel(session, error)))
            break;
        if (session->trace) {
            tare_step step;
            if (!(status = commands_time(commands, plan, launch, &step, error)))
                session->trace(session->trace_context, &step);
        } else {
            bool has_early = commands + 1 < end && commands[1].segment->is_early;
            status = commands_run(commands, has_early ? commands + 1 : NULL, plan, launch, error);
            commands += has_early;
        }
    }
    return status;
}

static tare_status check_usable(const tare_session *session, tare_error *error) {
    if (!session)
        return fail(error, TARE_ERROR_ARGUMENT, "the session is null");
    if (session->has_lost_device)
        return fail(error, TARE_ERROR_DEVICE, "a device of this session failed in an earlier run");
    return runtime_check_process(session->plan->runtime, error);
}

tare_status tare_session_run(tare_session *session, uint32_t stage, const int64_t *sizes,
                             uint32_t size_count, tare_error *error) {
    tare_status status = check_usable(session, error);
    if (status)
        return status;
    const tare_plan *plan = session->plan;
    uint32_t index = 0;
    if ((status = check_sizes(plan, stage, sizes, size_count, &index, error)))
        return status;
    const struct schedule *schedule = &plan->schedules[index];
    status = check_indices(plan, schedule, session->buffers, sizes, error);
    if (status)
        return status;

    tare_launch launch = {
        .size_count = size_count, .sizes = sizes, .cancelled = &session->cancelled};
    status = run_schedule(session, schedule, launch, error);
    if (status == TARE_ERROR_CANCELLED)
        __atomic_store_n(&session->cancelled, 0, __ATOMIC_RELAXED);
    session->has_lost_device = status == TARE_ERROR_DEVICE;
    return status;
}

void tare_session_cancel(tare_session *session) {
    if (session)
        __atomic_store_n(&session->cancelled, 1, __ATOMIC_RELAXED);
}

static tare_status exchange(tare_session *session, tare_tensor state, tare_exchange rows,
                            tare_error *error) {
    tare_status status = check_usable(session, error);
    if (status)
        return status;
    rows.struct_size = sizeof rows;
    status = state_exchange((struct mover){session->plan, session->buffers, error}, state, rows);
    session->has_lost_device = status == TARE_ERROR_DEVICE;
    return status;
}

tare_status tare_session_read_state(tare_session *session, tare_tensor state, int64_t first_row,
                                    int64_t row_count, void *data, tare_error *error) {
    tare_exchange rows = {.first_row = first_row, .row_count = row_count, .data = data};
    return exchange(session, state, rows, error);
}

tare_status tare_session_write_state(tare_session *session, tare_tensor state, int64_t first_row,
                                     int64_t row_count, const void *data, tare_error *error) {
    tare_exchange rows = {
        .is_write = 1, .first_row = first_row, .row_count = row_count, .data = (void *)data};
    return exchange(session, state, rows, error);
}
