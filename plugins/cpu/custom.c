/* Custom operators that bring a function for the host. */
#include "plugins/cpu/families.h"
#include "support/error.h"

#include <stddef.h>

/* A call and what it points to. */
struct call {
    tare_custom_call shown;
    const tare_view *inputs[TARE_MAX_INPUTS];
    tare_view views[TARE_MAX_INPUTS + 1];
};

/* Without a job, at the largest sizes and without data. */
static tare_view view_of(const struct job *job, const tare_operand *operand) {
    struct tensor tensor = job ? job_tensor(job, operand) : largest_tensor(operand);
    tare_view view = {sizeof view, operand->type, operand->rank, .data = tensor.data};
    for (uint32_t axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = tensor.shape[TARE_MAX_RANK - view.rank + axis];
        view.strides[axis] = operand->strides[axis];
    }
    return view;
}

static void describe(struct call *call, const struct cpu *cpu, const struct job *job,
                     const tare_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        call->views[i] = view_of(job, node->inputs[i]);
        call->inputs[i] = &call->views[i];
    }
    call->views[TARE_MAX_INPUTS] = view_of(job, node->result);
    call->shown = (tare_custom_call){.struct_size = sizeof call->shown,
                                     .input_count = node->input_count,
                                     .inputs = call->inputs,
                                     .result = &call->views[TARE_MAX_INPUTS],
                                     .parameters = node->parameters,
                                     .parameter_bytes = node->parameter_bytes,
                                     .host = cpu->host,
                                     .workspace = job ? job->workspace : NULL,
                                     .cancelled = job ? job->cancelled : NULL};
}

static tare_status run(const struct job *job) {
    const tare_custom *custom = job->nodes[0]->custom;
    struct call call;
    describe(&call, job->cpu, job, job->nodes[0]);
    tare_error reason;
    error_set(&reason, TARE_OK, "it failed and gave no reason");
    tare_status status = custom->run(custom->context, &call.shown, &reason);
    return status ? fail(job->error, status, "%s: %.900s", custom->name, reason.message) : TARE_OK;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)end;
    const tare_node *node = nodes[group->first];
    if (!node->custom || !node->custom->run)
        return;
    group->node_count = 1;
    struct call call;
    describe(&call, cpu, NULL, node);
    if (node->custom->workspace)
        group->workspace_bytes = node->custom->workspace(node->custom->context, &call.shown);
}

const struct family custom_family = {offer, run};
