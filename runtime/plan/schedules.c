/* Turns the graph's live nodes into the nodes and operands that plugins see. */
#include "runtime/graph/operators.h"
#include "runtime/plan/passes.h"
#include "support/numbers.h"

/* One token, a few, and many. */
static const int64_t class_bounds[] = {1, 16, MAX_DIM};

struct maker {
    struct planner *planner;
    struct schedule *schedule;
    uint32_t *indices; /* the schedule's nodes in the graph */
    struct operand **operand_of;
    const struct schedule **made_for; /* by tensor, as is last_use */
    uint32_t *last_use;
};

static bool is_folding(const struct maker *maker) {
    return maker->schedule == &maker->planner->plan->folding;
}

/* Whether a root's bytes outlast the schedule. */
static bool is_lasting(const struct maker *maker, tare_tensor root) {
    enum role role = maker->planner->graph->tensors[root].role;
    return role_is_constant(role) ? maker->planner->plan->places[root].is_kept
                                  : role != ROLE_RESULT;
}

static void describe(const struct maker *maker, tare_tensor x, tare_operand *operand) {
    const tare_graph *graph = maker->planner->graph;
    const struct tensor *tensor = &graph->tensors[x];
    enum role role = graph_root(graph, x)->role;
    *operand = (tare_operand){
        .struct_size = sizeof *operand,
        .type = tensor->type,
        .flags = (role_is_constant(role) && !is_folding(maker) ? TARE_OPERAND_WEIGHT : 0) |
                 (role == ROLE_STATE ? TARE_OPERAND_STATE : 0) |
                 (tensor->root != x ? TARE_OPERAND_VIEW : 0),
        .rank = tensor->shape.rank,
        .symbols = {TARE_FIXED, TARE_FIXED, TARE_FIXED, TARE_FIXED},
        .storage = tensor->root,
        .last_use = is_lasting(maker, tensor->root) ? TARE_FOREVER : maker->last_use[tensor->root]};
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
static const tare_operand *operand_for(struct maker *maker, tare_tensor x) {
    struct operand *operand = maker->operand_of[x];
    if (operand && (maker->made_for[x] == maker->schedule ||
                    operand->shown.flags & (TARE_OPERAND_WEIGHT | TARE_OPERAND_STATE)))
        return &operand->shown;
    operand = region_allocate(&maker->planner->plan->region, 1, sizeof *operand);
    if (!operand)
        return NULL;
    describe(maker, x, &operand->shown);
    operand->tensor = x;
    operand->next = maker->schedule->operands;
    maker->schedule->operands = maker->operand_of[x] = operand;
    maker->made_for[x] = maker->schedule;
    return &operand->shown;
}

static const tare_node *make_node(struct maker *maker, const struct node *node) {
    struct region *region = &maker->planner->plan->region;
    uint32_t input_count = operation_describe(node->op)->input_count;
    tare_node *made = region_allocate(region, 1, sizeof *made);
    const tare_operand **inputs = region_allocate(region, input_count, sizeof(tare_operand *));
    if (!made || !inputs)
        return NULL;
    for (uint32_t i = 0; i < input_count; i++)
        if (node->inputs[i] && !(inputs[i] = operand_for(maker, node->inputs[i])))
            return NULL;
    *made = (tare_node){.struct_size = sizeof *made,
                        .op = node->op,
                        .input_count = input_count,
                        .inputs = inputs,
                        .result = operand_for(maker, node->result),
                        .real = node->real,
                        .integer = node->integer};
    return made->result ? made : NULL;
}

static bool fill(struct maker *maker, struct schedule *schedule) {
    const tare_graph *graph = maker->planner->graph;
    maker->schedule = schedule;
    schedule->nodes =
        region_allocate(&maker->planner->plan->region, schedule->node_count, sizeof(tare_node *));
    if (!schedule->nodes)
        return false;
    for (uint32_t n = 0; n < schedule->node_count; n++)
        for (uint32_t i = 0; i < MAX_INPUTS; i++)
            maker->last_use[graph->tensors[graph->nodes[maker->indices[n]].inputs[i]].root] = n;
    for (uint32_t n = 0; n < schedule->node_count; n++)
        if (!(schedule->nodes[n] = make_node(maker, &graph->nodes[maker->indices[n]])))
            return false;
    return true;
}

static uint32_t select_nodes(struct maker *maker, uint32_t first, uint32_t end, bool is_folded) {
    const tare_graph *graph = maker->planner->graph;
    uint32_t count = 0;
    for (uint32_t n = first; n < end; n++)
        if (maker->planner->is_live[n] &&
            (graph_root(graph, graph->nodes[n].result)->role == ROLE_FOLDED) == is_folded)
            maker->indices[count++] = n;
    return count;
}

/* The first symbol of the stage's results. Strides are the same in all classes, so results are
 * dense in a smaller one only if no axis of theirs lies outside that symbol's. */
static int32_t class_symbol(const struct maker *maker, uint32_t node_count) {
    const tare_graph *graph = maker->planner->graph;
    uint32_t first = MAX_SYMBOLS;
    bool is_inner[MAX_SYMBOLS] = {false};
    for (uint32_t n = 0; n < node_count; n++) {
        const struct shape *shape = &graph->tensors[graph->nodes[maker->indices[n]].result].shape;
        bool has_outer = false;
        for (uint32_t axis = 0; axis < shape->rank; axis++) {
            if (dim_is_symbol(shape->dims[axis])) {
                first = (uint32_t)min_u64(first, dim_symbol(shape->dims[axis]));
                is_inner[dim_symbol(shape->dims[axis])] |= has_outer;
            }
            has_outer |= shape->dims[axis] != 1;
        }
    }
    return first == MAX_SYMBOLS || is_inner[first] ? TARE_FIXED : (int32_t)first;
}

static bool make_stage(struct maker *maker, uint32_t stage, uint32_t node_count) {
    tare_plan *plan = maker->planner->plan;
    int32_t symbol = class_symbol(maker, node_count);
    struct symbol range = symbol == TARE_FIXED ? (struct symbol){0} : plan->graph->symbols[symbol];
    for (size_t i = 0; i < COUNT_OF(class_bounds); i++) {
        if (class_bounds[i] < range.min)
            continue;
        struct schedule *schedule = &plan->schedules[plan->schedule_count++];
        *schedule = (struct schedule){.stage = stage,
                                      .symbol = symbol,
                                      .bound = min_i64(class_bounds[i], range.max),
                                      .node_count = node_count};
        if (!fill(maker, schedule))
            return false;
        if (schedule->bound == range.max)
            break;
    }
    return true;
}

tare_status make_schedules(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const tare_graph *graph = planner->graph;
    struct region *scratch = &planner->scratch;
    struct maker maker = {
        .planner = planner,
        .indices = region_allocate(scratch, graph->node_count, sizeof(uint32_t)),
        .operand_of = region_allocate(scratch, graph->tensor_count, sizeof(struct operand *)),
        .made_for = region_allocate(scratch, graph->tensor_count, sizeof(struct schedule *)),
        .last_use = region_allocate(scratch, graph->tensor_count, sizeof(uint32_t))};
    plan->schedules = region_allocate(&plan->region, (graph->stage + 1) * COUNT_OF(class_bounds),
                                      sizeof *plan->schedules);
    if (!maker.indices || !maker.operand_of || !maker.made_for || !maker.last_use ||
        !plan->schedules)
        return planner_fail_memory(planner);

    plan->folding.symbol = TARE_FIXED;
    plan->folding.node_count = select_nodes(&maker, 0, graph->node_count, true);
    bool has_memory = fill(&maker, &plan->folding);
    for (uint32_t stage = 0, end = 0; has_memory && stage <= graph->stage; stage++) {
        uint32_t first = end;
        while (end < graph->node_count && graph->nodes[end].stage == stage)
            end++;
        has_memory = make_stage(&maker, stage, select_nodes(&maker, first, end, false));
    }
    return has_memory ? TARE_OK : planner_fail_memory(planner);
}
