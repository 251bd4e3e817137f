#include "runtime/place/predict.h"

#include "runtime/place/timing.h"

#include <math.h>
#include <string.h>

struct clock {
    struct prediction total;
    const struct device *running; /* null between segments */
    double segment_start;
};

static void bring(struct survey *survey, const struct course *course, struct clock *clock,
                  tare_tensor root, uint32_t from, uint32_t to, bool may_be_early) {
    if (from == to || survey->presence[root] >> to & 1)
        return;
    survey->presence[root] |= UINT64_C(1) << to;
    double bytes = bytes_at(survey->study->graph, root, course->sizes);
    bool is_early = may_be_early && clock->running && clock->running->space == to;
    double start = is_early ? clock->segment_start : clock->total.seconds;
    clock->total.seconds = fmax(clock->total.seconds,
                                start + transfer_seconds(survey->study->devices, from, to, bytes));
    clock->total.copied_bytes += bytes;
    clock->running = NULL;
}

/* Inputs and outputs count as free: they are small, and most devices use them where they lie. */
struct prediction predict_run(struct survey *survey, const struct course *course,
                              const placement *choices) {
    const tare_graph *graph = survey->study->graph;
    const struct outline *outline = course->outline;
    memset(survey->presence, 0, graph->tensor_count * sizeof *survey->presence);
    struct clock clock = {0};
    for (uint32_t n = 0; n < outline->node_count; n++) {
        const struct node *node = &graph->nodes[outline->nodes[n]];
        uint32_t choice = choices[outline->first_choice + n];
        const struct device *device = survey_device(survey, choice);
        for (uint32_t i = 0; i < MAX_INPUTS; i++) {
            tare_tensor root = graph->tensors[node->inputs[i]].root;
            if (placement_streams(survey->study, choices, root))
                bring(survey, course, &clock, root, HOST_SPACE, device->space, true);
        }
        for (uint32_t i = 0; i < MAX_INPUTS; i++) {
            const struct tensor *root = graph_root(graph, node->inputs[i]);
            if (root->role == ROLE_RESULT)
                bring(survey, course, &clock, root->root, survey->origins[root->root],
                      device->space, false);
        }
        if (clock.running != device) {
            clock.segment_start = clock.total.seconds;
            clock.total.seconds += device->costs.launch_seconds;
            clock.running = device;
        }
        clock.total.seconds += course->seconds[n * survey->device_count + choice];
        survey->origins[node->result] = (uint8_t)device->space;
    }
    return clock.total;
}

double predict_workload(struct survey *survey, const placement *choices) {
    double seconds = 0;
    for (uint32_t c = 0; c < survey->study->outline_count; c++) {
        const struct course *course = &survey->courses[c];
        if (course->repeats > 0)
            seconds += course->repeats * predict_run(survey, course, choices).seconds;
    }
    return seconds;
}
