/* A session: the buffers of one user of a program, and the commands prepared for them. */
#include "runtime/arguments.h"
#include "runtime/execute/bounds.h"
#include "runtime/execute/commands.h"
#include "runtime/execute/program.h"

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
    tare_buffer buffers[];
};

static tare_status create_buffers(tare_session *session, tare_error *error) {
    static const char *const purposes[] = {[BUFFER_ARENA] = "activations",
                                           [BUFFER_PORTS] = "inputs and outputs",
                                           [BUFFER_STATE] = "state"};
    const tare_plan *plan = session->plan;
    memcpy(session->buffers, session->program->buffers,
           plan_buffer_count(plan) * sizeof(tare_buffer));
    tare_status status = TARE_OK;
    for (uint32_t b = 0; !status && b < BUFFER_WEIGHTS; b++) {
        struct memory_kind kind = plan_buffer_kind(plan, b);
        status = buffer_create(plan->runtime, kind, plan->buffer_bytes[b], purposes[b],
                               &session->buffers[b], error);
        if (!status)
            status = buffer_commit(plan->runtime, kind, &session->buffers[b], error);
    }
    return status;
}

static bool is_port(const tare_graph *graph, tare_tensor x) {
    return x && x < graph->tensor_count && graph->tensors[x].root == x &&
           role_is_port(graph->tensors[x].role);
}

static void describe_ports(tare_session *session) {
    const tare_graph *graph = session->plan->graph;
    for (tare_tensor x = 1; x < graph->tensor_count; x++) {
        if (!is_port(graph, x))
            continue;
        const struct tensor *tensor = &graph->tensors[x];
        tare_view *view = &session->views[tensor->port];
        *view = (tare_view){sizeof *view, tensor->type, tensor->shape.rank,
                            .data = (char *)session->buffers[BUFFER_PORTS].data +
                                    session->plan->places[x].offset};
        for (uint32_t axis = 0; axis < view->rank; axis++) {
            view->shape[axis] = dim_max(graph, tensor->shape.dims[axis]);
            view->strides[axis] = tensor->strides[axis];
        }
    }
}

static tare_status set_up(tare_session *session, tare_error *error) {
    const tare_plan *plan = session->plan;
    const tare_allocator *allocator = &plan->runtime->allocator;
    uint32_t segment_count = 0;
    for (uint32_t i = 0; i < plan->schedule_count; i++)
        segment_count += plan->schedules[i].segment_count;
    session->views = memory_allocate(allocator, plan->graph->port_count, sizeof(tare_view));
    session->commands = memory_allocate(allocator, segment_count, sizeof(struct commands));
    if (!session->views || !session->commands)
        return fail_memory(error, "opening a session");
    tare_status status = create_buffers(session, error);
    if (status)
        return status;
    describe_ports(session);
    for (uint32_t i = 0; i < plan->schedule_count; i++) {
        const struct schedule *schedule = &plan->schedules[i];
        for (uint32_t s = 0; !status && s < schedule->segment_count; s++)
            status = commands_prepare(&session->commands[session->command_count++], schedule,
                                      &schedule->segments[s], session->buffers, error);
    }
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
    tare_session *opened =
        memory_allocate(&plan->runtime->allocator,
                        sizeof *opened + plan_buffer_count(plan) * sizeof(tare_buffer), 1);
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
    for (uint32_t b = 0; b < BUFFER_WEIGHTS; b++)
        buffer_destroy(plan->runtime, plan_buffer_kind(plan, b), &session->buffers[b]);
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

static tare_status run_schedule(tare_session *session, const struct schedule *schedule,
                                tare_launch launch, tare_error *error) {
    if (__atomic_load_n(&session->cancelled, __ATOMIC_RELAXED))
        return fail(error, TARE_ERROR_CANCELLED, "the run was cancelled");
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && i < session->command_count; i++)
        if (session->commands[i].schedule == schedule)
            status = commands_run(&session->commands[i], launch, error);
    return status;
}

tare_status tare_session_run(tare_session *session, uint32_t stage, const int64_t *sizes,
                             uint32_t size_count, tare_error *error) {
    if (!session)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_session_run: session is null");
    if (session->has_lost_device)
        return fail(error, TARE_ERROR_DEVICE, "a device of this session failed in an earlier run");
    const tare_plan *plan = session->plan;
    uint32_t index = 0;
    tare_status status = runtime_check_process(plan->runtime, error);
    if (status || (status = check_sizes(plan, stage, sizes, size_count, &index, error)))
        return status;
    const struct schedule *schedule = &plan->schedules[index];
    status = check_indices(plan, schedule, &session->buffers[BUFFER_PORTS], sizes, error);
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
