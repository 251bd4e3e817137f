#include "runtime/place/holdings.h"

#include "runtime/devices/buffers.h"
#include "runtime/graph/build.h"
#include "support/error.h"

#include <fnmatch.h>
#include <string.h>

enum { LARGE_WEIGHT_BYTES = 256 << 10 };

/* By root: the sets that nodes join, and 1 + the device that a pin names. */
struct member {
    tare_tensor parent; /* 0 if it is in no holding */
    uint8_t pin;
};

static tare_status apply_pin(const struct survey *survey, const tare_pin *pin,
                             struct member *members) {
    const tare_graph *graph = survey->study->graph;
    uint32_t device = 0;
    while (device < survey->device_count &&
           strcmp(survey_device(survey, device)->info.name, pin->device) != 0)
        device++;
    if (device == survey->device_count)
        return fail(survey->study->error, TARE_ERROR_DEVICE,
                    "'%s' is pinned to '%s', which is not among the devices in use", pin->pattern,
                    pin->device);
    bool has_match = false;
    for (tare_tensor x = 1; x < graph->tensor_count; x++) {
        const struct tensor *tensor = &graph->tensors[x];
        if (tensor->root != x || !(role_is_constant(tensor->role) || tensor->role == ROLE_STATE) ||
            fnmatch(pin->pattern, tensor->name ? tensor->name : "", 0) != 0)
            continue;
        has_match = true;
        members[x].pin = members[x].pin ? members[x].pin : device + 1;
    }
    if (!has_match)
        return fail(survey->study->error, TARE_ERROR_ARGUMENT,
                    "the pin '%s' matches the name of no weight or state", pin->pattern);
    return TARE_OK;
}

/* A folded weight is pinned with what it was made from. */
static void pass_pins_on(const struct study *study, struct member *members) {
    for (uint32_t n = 0; n < study->folding.node_count; n++) {
        const struct node *node = &study->graph->nodes[study->folding.nodes[n]];
        for (uint32_t i = 0; i < MAX_INPUTS && !members[node->result].pin; i++)
            members[node->result].pin = members[study->graph->tensors[node->inputs[i]].root].pin;
    }
}

static tare_tensor find_set(struct member *members, tare_tensor x) {
    while (members[x].parent != x)
        x = members[x].parent = members[members[x].parent].parent;
    return x;
}

static bool is_held(const tare_graph *graph, const struct node *node, const struct tensor *root) {
    return root->role == ROLE_STATE || (role_is_constant(root->role) &&
                                        (node->op == TARE_OP_MATMUL || node->op == TARE_OP_GATHER ||
                                         tensor_bytes(graph, root) >= LARGE_WEIGHT_BYTES));
}

static void join_sets(const tare_graph *graph, const struct node *node, struct member *members) {
    tare_tensor set = 0;
    for (uint32_t i = 0; i < MAX_INPUTS; i++) {
        const struct tensor *root = graph_root(graph, node->inputs[i]);
        if (!is_held(graph, node, root))
            continue;
        if (!members[root->root].parent)
            members[root->root].parent = root->root;
        tare_tensor other = find_set(members, root->root);
        members[other].parent = set = set ? set : other;
    }
}

static void add_member(struct survey *survey, struct member *members, tare_tensor x) {
    const tare_graph *graph = survey->study->graph;
    tare_tensor set = find_set(members, x);
    /* Until its own turn, a set's leader keeps the holding's number in `presence`. */
    if (!survey->presence[set]) {
        survey->holdings[survey->holding_count] =
            (struct holding){.devices = UINT32_MAX, .takers = UINT32_MAX, .is_table = true};
        survey->presence[set] = ++survey->holding_count;
    }
    survey->holding_of_root[x] = (uint32_t)survey->presence[set];
    struct holding *holding = &survey->holdings[survey->holding_of_root[x] - 1];
    uint64_t bytes = tensor_bytes(graph, &graph->tensors[x]);
    holding->bytes += bytes;
    holding->is_table &= !survey->study->usages[x].is_read_whole;
    holding->has_state |= graph->tensors[x].role == ROLE_STATE;
    for (uint32_t space = 1; space < survey->study->devices->space_count; space++) {
        uint64_t max_bytes = kind_type(survey->study->devices->spaces[space].tensors)->max_bytes;
        holding->is_split |= max_bytes && bytes > max_bytes;
    }
}

static tare_status note_node(struct survey *survey, struct member *members, uint32_t index,
                             uint32_t *devices) {
    const tare_graph *graph = survey->study->graph;
    const struct node *node = &graph->nodes[index];
    bool is_pinned = false;
    for (uint32_t i = 0; i < MAX_INPUTS; i++) {
        tare_tensor root = graph->tensors[node->inputs[i]].root;
        if (members[root].pin && !(*devices &= 1U << (members[root].pin - 1)))
            return fail(survey->study->error, TARE_ERROR_UNSUPPORTED,
                        "%s is pinned to %s, but a node that reads it cannot run there",
                        tensor_text(graph, root).text,
                        survey_device(survey, members[root].pin - 1)->info.name);
        is_pinned |= members[root].pin != 0;
        if (!is_held(graph, node, &graph->tensors[root]))
            continue;
        if (!survey->holding_of_root[root])
            add_member(survey, members, root);
        survey->holding_of_node[index] = survey->holding_of_root[root];
    }
    if (!survey->holding_of_node[index])
        return TARE_OK;
    struct holding *holding = &survey->holdings[survey->holding_of_node[index] - 1];
    uint32_t neighbours = 0;
    for (uint32_t rest = *devices; rest; rest &= rest - 1)
        neighbours |= survey->space_devices[survey_device(survey, first_device(rest))->space];
    holding->is_pinned |= is_pinned;
    holding->takers &= *devices;
    if (!(holding->devices &= neighbours))
        return fail(survey->study->error, TARE_ERROR_UNSUPPORTED,
                    "the nodes that share the weights or state of %s cannot all run in one memory",
                    tensor_text(graph, node->result).text);
    return TARE_OK;
}

tare_status survey_holdings(struct survey *survey) {
    const struct study *study = survey->study;
    const tare_graph *graph = study->graph;
    struct region *region = &survey->region;
    struct member *members = region_allocate(region, graph->tensor_count, sizeof *members);
    survey->holdings = region_allocate(region, graph->node_count, sizeof *survey->holdings);
    survey->holding_of_root = region_allocate(region, graph->tensor_count, sizeof(uint32_t));
    survey->holding_of_node = region_allocate(region, graph->node_count, sizeof(uint32_t));
    if (!members || !survey->holdings || !survey->holding_of_root || !survey->holding_of_node)
        return fail_memory(study->error, "placing nodes");
    tare_status status = TARE_OK;
    for (const tare_pin *pin = study->options.pins; !status && pin && pin->pattern; pin++)
        status = apply_pin(survey, pin, members);
    pass_pins_on(study, members);

    memset(survey->presence, 0, graph->tensor_count * sizeof *survey->presence);
    for (uint32_t c = 0; c < study->outline_count; c++)
        for (uint32_t n = 0; n < study->outlines[c].node_count; n++)
            join_sets(graph, &graph->nodes[study->outlines[c].nodes[n]], members);
    for (uint32_t c = 0; c < study->outline_count; c++)
        for (uint32_t n = 0; !status && n < study->outlines[c].node_count; n++)
            status = note_node(survey, members, study->outlines[c].nodes[n],
                               &survey->courses[c].devices[n]);
    return status;
}
