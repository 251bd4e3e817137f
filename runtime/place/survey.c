#include "runtime/place/survey.h"

#include "runtime/place/holdings.h"
#include "runtime/place/timing.h"
#include "runtime/plan/draft.h"
#include "support/error.h"
#include "support/numbers.h"

#include <string.h>

enum { LARGE_RUN_ROWS = 512, SMALL_RUNS = 128 };

static tare_status out_of_memory(const struct survey *survey) {
    return fail_memory(survey->study->error, "placing nodes");
}

static double repeats_of(const struct study *study, const struct outline *outline) {
    bool is_smallest = outline == study->outlines || outline[-1].stage != outline->stage;
    bool is_largest =
        outline + 1 == study->outlines + study->outline_count || outline[1].stage != outline->stage;
    if (outline->symbol == TARE_FIXED)
        return 1;
    return (is_smallest ? SMALL_RUNS : 0) +
           (is_largest ? (double)LARGE_RUN_ROWS / outline->bound : 0);
}

static bool time_course(struct survey *survey, struct course *course) {
    const tare_graph *graph = survey->study->graph;
    const struct outline *outline = course->outline;
    course->repeats = repeats_of(survey->study, outline);
    course->sizes = region_allocate(&survey->region, graph->symbol_count, sizeof *course->sizes);
    course->seconds = region_allocate(&survey->region, outline->node_count,
                                      survey->device_count * sizeof *course->seconds);
    if (!course->sizes || !course->seconds)
        return false;
    /* A symbol that may be 0 counts some of the rows, as the outputs that are wanted do. */
    for (int32_t i = 0; i < (int32_t)graph->symbol_count; i++) {
        const struct symbol *symbol = &graph->symbols[i];
        bool is_bounded =
            outline->symbol != TARE_FIXED && (i == outline->symbol || symbol->min == 0);
        course->sizes[i] = is_bounded ? min_i64(symbol->max, outline->bound) : symbol->max;
    }
    float *seconds = course->seconds;
    for (uint32_t n = 0; n < outline->node_count; n++)
        for (uint32_t d = 0; d < survey->device_count; d++)
            *seconds++ = (float)node_seconds(&survey_device(survey, d)->costs, graph,
                                             &graph->nodes[outline->nodes[n]], course->sizes);
    return true;
}

tare_status survey_times(struct survey *survey, const struct study *study) {
    *survey = (struct survey){.study = study,
                              .region = {.allocator = study->region.allocator},
                              .device_count = study->devices->usable_count};
    struct region *region = &survey->region;
    survey->courses = region_allocate(region, study->outline_count, sizeof *survey->courses);
    survey->presence =
        region_allocate(region, study->graph->tensor_count, sizeof *survey->presence);
    survey->origins = region_allocate(region, study->graph->tensor_count, 1);
    if (!survey->courses || !survey->presence || !survey->origins)
        return out_of_memory(survey);
    for (uint32_t d = 0; d < survey->device_count; d++) {
        survey->space_devices[survey_device(survey, d)->space] |= 1U << d;
        if (survey_device(survey, survey->cpu)->info.kind != TARE_DEVICE_CPU)
            survey->cpu = d;
    }
    for (uint32_t c = 0; c < study->outline_count; c++) {
        survey->courses[c].outline = &study->outlines[c];
        if (!time_course(survey, &survey->courses[c]))
            return out_of_memory(survey);
    }
    return TARE_OK;
}

/* A device that is nowhere faster than the CPU need not even be asked. */
static uint32_t find_contenders(const struct survey *survey) {
    const struct study *study = survey->study;
    uint32_t last = survey->cpu, contenders = 1U << last;
    if (study->devices->is_named || study->devices->space_count > 1 ||
        survey_device(survey, last)->info.kind != TARE_DEVICE_CPU ||
        (study->options.pins && study->options.pins->pattern))
        return (uint32_t)((UINT64_C(1) << survey->device_count) - 1);
    for (uint32_t c = 0; c < study->outline_count; c++) {
        const float *seconds = survey->courses[c].seconds;
        for (uint32_t n = 0; n < study->outlines[c].node_count;
             n++, seconds += survey->device_count)
            for (uint32_t d = 0; d < last; d++)
                contenders |= (uint32_t)(seconds[d] < seconds[last]) << d;
    }
    return contenders;
}

/* Each lasting tensor must fit one buffer, or be a matrix that can be split. */
static bool can_hold(const struct survey *survey, const struct device *device,
                     const tare_node *node) {
    const tare_graph *graph = survey->study->graph;
    uint64_t max_bytes = device->own->buffer_types[0]->max_bytes;
    for (uint32_t i = 0; max_bytes && device->space != HOST_SPACE && i < node->input_count; i++) {
        if (!node->inputs[i] ||
            !(node->inputs[i]->flags & (TARE_OPERAND_WEIGHT | TARE_OPERAND_STATE)))
            continue;
        const struct tensor *root = graph_root(graph, operand_tensor(node->inputs[i]));
        bool is_whole =
            root->role == ROLE_STATE || survey->study->usages[root->root].is_unsplittable;
        if ((is_whole ? tensor_bytes(graph, root) : (uint64_t)root->strides[0]) > max_bytes)
            return false;
    }
    return true;
}

/* A node that all decline goes to the CPU, and drafting then says so. */
static uint32_t takers(const struct survey *survey, const struct schedule *schedule, uint32_t n) {
    uint32_t devices = 0;
    for (uint32_t rest = schedule ? survey->contenders : 0; rest; rest &= rest - 1) {
        const struct device *device = survey_device(survey, first_device(rest));
        tare_group group = {.struct_size = sizeof group, .first = n};
        device->plugin->offer(device->own, schedule->nodes, n + 1, &group);
        if (group.node_count && can_hold(survey, device, schedule->nodes[n]))
            devices |= 1U << first_device(rest);
    }
    return devices ? devices : 1U << survey->cpu;
}

static void count_live_bytes(struct survey *survey, struct course *course) {
    const tare_graph *graph = survey->study->graph;
    memset(survey->presence, 0, graph->tensor_count * sizeof *survey->presence);
    double bytes = 0;
    for (uint32_t n = course->outline->node_count; n-- > 0;) {
        const struct node *node = &graph->nodes[course->outline->nodes[n]];
        bytes -= survey->presence[node->result] ? bytes_at(graph, node->result, course->sizes) : 0;
        for (uint32_t i = 0; i < MAX_INPUTS; i++) {
            const struct tensor *root = graph_root(graph, node->inputs[i]);
            if (root->role == ROLE_RESULT && !survey->presence[root->root]++)
                bytes += bytes_at(graph, root->root, course->sizes);
        }
        course->live_bytes[n] = (float)bytes;
    }
}

static tare_status ask_devices(struct survey *survey, const tare_plan *nodes) {
    for (uint32_t c = 0; c < survey->study->outline_count; c++) {
        struct course *course = &survey->courses[c];
        uint32_t count = course->outline->node_count;
        course->devices = region_allocate(&survey->region, count, sizeof *course->devices);
        course->live_bytes = region_allocate(&survey->region, count, sizeof *course->live_bytes);
        if (!course->devices || !course->live_bytes)
            return out_of_memory(survey);
        for (uint32_t n = 0; n < count; n++)
            course->devices[n] = takers(survey, nodes ? &nodes->schedules[c] : NULL, n);
        count_live_bytes(survey, course);
    }
    return TARE_OK;
}

tare_status survey_choices(struct survey *survey) {
    const struct study *study = survey->study;
    survey->contenders = find_contenders(survey);
    survey->trail =
        region_allocate(&survey->region, study->graph->node_count, survey->device_count);
    /* With every node on one device there is no transfer, and schedules match outlines. */
    placement *together = region_allocate(&survey->region, placement_bytes(study), 1);
    if (!survey->trail || !together)
        return out_of_memory(survey);
    tare_plan *nodes = NULL;
    tare_status status = TARE_OK;
    if (__builtin_popcount(survey->contenders) > 1)
        status = draft(study, together, DRAFT_NODES, &nodes);
    if (!status)
        status = ask_devices(survey, nodes);
    tare_plan_release(nodes);
    return status ? status : survey_holdings(survey);
}
