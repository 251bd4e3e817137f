/* Turns outlines and a placement into the nodes and operands that plugins see. */
#include "runtime/plan/passes.h"
#include "support/numbers.h"

/* The last schedule that wrote a storage, and the last that made an operand of a tensor in it. */
struct marks {
    const struct schedule *written_in;
    const struct schedule *operand_in;
    struct operand *operand;
    uint32_t last_use;
};

struct maker {
    struct planner *planner;
    tare_plan *plan;
    struct schedule *schedule;
    struct marks *marks; /* by storage, as if views were roots too */
    uint8_t *origins;    /* by root: the space that others copy it from */
    const tare_node **nodes;
    struct segment *segments;
    bool is_out_of_memory;
};

static bool is_folding(const struct maker *maker) {
    return maker->schedule == maker->plan->folding;
}

static uint32_t space_of_choice(const struct planner *planner, uint32_t choice) {
    return planner->devices->usable[planner->plan->choices[choice]]->space;
}

/* Ports go to the first device with buffers of its own that touches one, and so spare it a copy. */
static void mark_lasting(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const struct study *study = planner->study;
    const tare_graph *graph = planner->graph;
    for (const struct outline *outline = study->outlines;
         outline < study->outlines + study->outline_count; outline++) {
        for (uint32_t n = 0; n < outline->node_count; n++) {
            const struct node *node = &graph->nodes[outline->nodes[n]];
            uint32_t space = space_of_choice(planner, outline->first_choice + n);
            for (uint32_t i = 0; i <= MAX_INPUTS; i++) {
                tare_tensor x = i < MAX_INPUTS ? node->inputs[i] : node->result;
                tare_tensor root = graph->tensors[x].root;
                enum role role = graph->tensors[root].role;
                if (!x || role == ROLE_RESULT)
                    continue;
                uint32_t home = placement_streams(study, plan->choices, root) ? HOST_SPACE : space;
                if (!role_is_port(role))
                    plan->places[plan_storage(plan, home, root)].is_lasting = true;
                else if (plan->port_space == HOST_SPACE)
                    plan->port_space = space;
            }
        }
    }
    for (tare_tensor x = 1; x < graph->tensor_count; x++)
        if (graph->tensors[x].root == x && role_is_port(graph->tensors[x].role))
            plan->places[plan_storage(plan, plan->port_space, x)].is_lasting = true;
}

static void describe(const struct maker *maker, tare_tensor x, uint32_t storage,
                     tare_operand *operand) {
    const tare_graph *graph = maker->planner->graph;
    const struct tensor *tensor = &graph->tensors[x];
    enum role role = graph_root(graph, x)->role;
    bool is_weight =
        role_is_constant(role) && maker->plan->places[storage].is_lasting && !is_folding(maker);
    *operand = (tare_operand){.struct_size = sizeof *operand,
                              .type = tensor->type,
                              .flags = (is_weight ? TARE_OPERAND_WEIGHT : 0) |
                                       (role == ROLE_STATE ? TARE_OPERAND_STATE : 0) |
                                       (tensor->root != x ? TARE_OPERAND_VIEW : 0),
                              .rank = tensor->shape.rank,
                              .symbols = {TARE_FIXED, TARE_FIXED, TARE_FIXED, TARE_FIXED},
                              .storage = storage};
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        tare_dim dim = tensor->shape.dims[axis];
        operand->shape[axis] = dim_max(graph, dim);
        operand->strides[axis] = tensor->strides[axis];
        if (!dim_is_symbol(dim))
            continue;
        operand->symbols[axis] = (int32_t)dim_symbol(dim);
        if (operand->symbols[axis] == maker->schedule->symbol)
            operand->shape[axis] = maker->schedule->bound;
    }
}

/* Null for lack of memory. Weights and state look the same in every stage and class. */
static const tare_operand *operand_for(struct maker *maker, tare_tensor x, uint32_t space) {
    struct marks *marks = &maker->marks[plan_storage(maker->plan, space, x)];
    struct operand *operand = marks->operand;
    if (operand && (marks->operand_in == maker->schedule ||
                    operand->shown.flags & (TARE_OPERAND_WEIGHT | TARE_OPERAND_STATE)))
        return &operand->shown;
    operand = region_allocate(&maker->plan->region, 1, sizeof *operand);
    maker->is_out_of_memory |= !operand;
    if (!operand)
        return NULL;
    describe(maker, x, plan_storage(maker->plan, space, maker->planner->graph->tensors[x].root),
             &operand->shown);
    operand->tensor = x;
    operand->next = maker->schedule->operands;
    maker->schedule->operands = marks->operand = operand;
    marks->operand_in = maker->schedule;
    return &operand->shown;
}

static void append(struct maker *maker, const struct device *device, const struct node *origin,
                   tare_node node) {
    struct schedule *schedule = maker->schedule;
    struct region *region = &maker->plan->region;
    uint32_t index = schedule->node_count;
    struct planned_node *made = region_allocate(region, 1, sizeof *made);
    const tare_operand **inputs = region_allocate(region, node.input_count, sizeof(tare_operand *));
    maker->is_out_of_memory |=
        !made || !inputs ||
        !memory_reserve(region->allocator, &maker->nodes, index + 1, sizeof(tare_node *)) ||
        !memory_reserve(region->allocator, &maker->segments, index + 1, sizeof *maker->segments);
    if (maker->is_out_of_memory)
        return;
    for (uint32_t i = 0; i < node.input_count; i++)
        if ((inputs[i] = node.inputs[i]))
            maker->marks[inputs[i]->storage].last_use = index;
    node.struct_size = sizeof node;
    node.inputs = inputs;
    *made = (struct planned_node){node, origin};
    maker->nodes[schedule->node_count++] = &made->shown;
    maker->marks[node.result->storage].written_in = schedule;

    const struct device *previous =
        index ? maker->segments[schedule->segment_count - 1].device : NULL;
    if (!device || device != previous)
        maker->segments[schedule->segment_count++] = (struct segment){
            .device = device,
            .is_early = !device && previous && !is_folding(maker) &&
                        role_is_constant(storage_root(maker->plan, node.result->storage)->role) &&
                        previous->space == storage_space(maker->plan, node.result->storage),
            .first_node = index};
    maker->segments[schedule->segment_count - 1].end_node = index + 1;
}

static void transfer(struct maker *maker, tare_tensor root, uint32_t from, uint32_t to) {
    const tare_operand *source = operand_for(maker, root, from);
    append(maker, NULL, NULL,
           (tare_node){.op = OP_TRANSFER,
                       .input_count = 1,
                       .inputs = &source,
                       .result = operand_for(maker, root, to)});
}

/* The space of the storage through which a device in `space` sees a tensor. */
static uint32_t seen_in(const struct maker *maker, tare_tensor x, uint32_t space) {
    bool is_port = role_is_port(graph_root(maker->planner->graph, x)->role);
    return is_port && space == HOST_SPACE ? maker->plan->port_space : space;
}

static void bring(struct maker *maker, tare_tensor x, uint32_t space) {
    tare_tensor root = maker->planner->graph->tensors[x].root;
    enum role role = maker->planner->graph->tensors[root].role;
    uint32_t storage = plan_storage(maker->plan, seen_in(maker, x, space), root);
    if (maker->plan->places[storage].is_lasting || is_folding(maker) ||
        maker->marks[storage].written_in == maker->schedule)
        return;
    transfer(maker, root,
             role_is_port(role)    ? maker->plan->port_space
             : role == ROLE_RESULT ? maker->origins[root]
                                   : HOST_SPACE,
             space);
}

static void add_node(struct maker *maker, const struct node *node, const struct device *device) {
    const tare_graph *graph = maker->planner->graph;
    uint32_t input_count = node->input_count, space = device->space;
    const tare_operand *inputs[MAX_INPUTS] = {0};
    /* Weights come first, since only a transfer right after a segment can run beside it. */
    for (uint32_t i = 0; i < input_count; i++)
        if (node->inputs[i] && role_is_constant(graph_root(graph, node->inputs[i])->role))
            bring(maker, node->inputs[i], space);
    for (uint32_t i = 0; i < input_count; i++) {
        if (!node->inputs[i])
            continue;
        bring(maker, node->inputs[i], space);
        inputs[i] = operand_for(maker, node->inputs[i], seen_in(maker, node->inputs[i], space));
    }
    tare_tensor result = node->result;
    space = seen_in(maker, result, space);
    append(maker, device, node,
           (tare_node){.op = node->op,
                       .input_count = input_count,
                       .inputs = inputs,
                       .result = operand_for(maker, result, space),
                       .real = node->real,
                       .integer = node->integer,
                       .parameters = node->parameters,
                       .parameter_bytes = node->parameter_bytes,
                       .custom = node->custom});
    maker->origins[result] = (uint8_t)space;
    /* An output goes on to the ports, and a folded weight to the devices that keep it. */
    for (uint32_t other = 0;
         node->op != TARE_OP_WRITE && other < maker->planner->devices->space_count; other++)
        if (other != space &&
            maker->plan->places[plan_storage(maker->plan, other, result)].is_lasting)
            transfer(maker, result, space, other);
}

static bool finish(struct maker *maker) {
    struct schedule *schedule = maker->schedule;
    struct region *region = &maker->plan->region;
    for (struct operand *operand = schedule->operands; operand; operand = operand->next) {
        uint32_t storage = operand->shown.storage;
        operand->shown.last_use =
            maker->plan->places[storage].is_lasting ? TARE_FOREVER : maker->marks[storage].last_use;
    }
    schedule->nodes = (const tare_node **)region_copy(region, maker->nodes,
                                                      schedule->node_count * sizeof(tare_node *));
    schedule->segments = (struct segment *)region_copy(
        region, maker->segments, schedule->segment_count * sizeof *maker->segments);
    return schedule->nodes && schedule->segments && !maker->is_out_of_memory;
}

static bool make(struct maker *maker, struct schedule *schedule, const struct outline *outline,
                 const struct device *only) {
    const struct planner *planner = maker->planner;
    maker->schedule = schedule;
    *schedule = (struct schedule){
        .stage = outline->stage, .symbol = outline->symbol, .bound = outline->bound};
    for (uint32_t n = 0; n < outline->node_count && !maker->is_out_of_memory; n++) {
        const struct node *node = &planner->graph->nodes[outline->nodes[n]];
        if (!maker->plan->usages[node->result].is_converted)
            add_node(
                maker, node,
                only ? only
                     : planner->devices->usable[maker->plan->choices[outline->first_choice + n]]);
    }
    return finish(maker);
}

tare_status make_schedules(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const struct study *study = planner->study;
    struct maker maker = {
        .planner = planner,
        .plan = plan,
        .marks = region_allocate(&planner->scratch, plan_storage_count(plan), sizeof(struct marks)),
        .origins = region_allocate(&planner->scratch, planner->graph->tensor_count, 1)};
    plan->schedules =
        region_allocate(&plan->region, study->outline_count + 1, sizeof *plan->schedules);
    if (!maker.marks || !maker.origins || !plan->schedules)
        return planner_fail_memory(planner);
    plan->schedule_count = study->outline_count;
    plan->folding = &plan->schedules[plan->schedule_count];

    mark_lasting(planner);
    bool has_memory = make(&maker, plan->folding, &study->folding, plan->folder);
    for (uint32_t i = 0; has_memory && i < study->outline_count; i++)
        has_memory = make(&maker, &plan->schedules[i], &study->outlines[i], NULL);
    memory_free(maker.nodes);
    memory_free(maker.segments);
    return has_memory ? TARE_OK : planner_fail_memory(planner);
}
