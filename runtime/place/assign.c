#include "runtime/place/assign.h"

#include "runtime/place/predict.h"
#include "runtime/place/timing.h"

#include <math.h>
#include <string.h>

enum { LONGEST_MOVE = 4 };

static uint32_t holding_at(const struct survey *survey, const struct course *course, uint32_t n) {
    return survey->holding_of_node[course->outline->nodes[n]];
}

static uint32_t options(const struct survey *survey, const struct terms *terms,
                        const struct course *course, uint32_t n) {
    uint32_t devices = course->devices[n], holding = holding_at(survey, course, n);
    if (holding--) {
        uint32_t home = terms->homes[holding];
        const struct holding *held = &survey->holdings[holding];
        uint32_t guests = 0;
        if (terms->streamers && !held->has_state)
            guests = home != HOST_SPACE ? survey->space_devices[HOST_SPACE]
                     : held->is_split   ? 0
                                        : terms->streamers;
        devices &= survey->space_devices[home] | guests;
    }
    devices = devices & terms->devices ? devices & terms->devices : devices;
    /* Among named devices that share the host's memory, order decides and not costs. */
    uint32_t on_host = devices & survey->space_devices[HOST_SPACE];
    if (survey->study->devices->is_named)
        devices &= ~(on_host & (on_host - 1));
    return terms->is_strict ? 1U << first_device(devices) : devices;
}

static double step_seconds(const struct survey *survey, const struct terms *terms,
                           const struct course *course, uint32_t n, uint32_t d) {
    const struct device *device = survey_device(survey, d);
    double seconds = course->seconds[n * survey->device_count + d];
    uint32_t holding = holding_at(survey, course, n);
    if (!holding-- || terms->homes[holding] != HOST_SPACE || device->space == HOST_SPACE)
        return seconds;
    double copying = transfer_seconds(survey->study->devices, HOST_SPACE, device->space,
                                      (double)survey->holdings[holding].bytes);
    return fmax(seconds + device->costs.launch_seconds, copying);
}

/* The shortest path through the nodes in order, where changing devices is taken to move all that is
 * live. That is exact for a chain, and errs towards fewer changes otherwise. */
static void find_path(struct survey *survey, const struct terms *terms, const struct course *course,
                      placement *choices) {
    double tables[2][MAX_USABLE_DEVICES] = {{0}}, *before = tables[0];
    uint32_t count = course->outline->node_count, previous = 1, best = 0;
    for (uint32_t n = 0; n < count; n++) {
        double *after = tables[(n + 1) % 2];
        uint32_t devices = options(survey, terms, course, n);
        best = first_device(devices);
        for (uint32_t rest = devices; rest; rest &= rest - 1) {
            uint32_t d = first_device(rest);
            const struct device *device = survey_device(survey, d);
            after[d] = INFINITY;
            for (uint32_t earlier = previous; earlier; earlier &= earlier - 1) {
                uint32_t e = first_device(earlier);
                double seconds = before[e];
                if (e != d || n == 0)
                    seconds += device->costs.launch_seconds +
                               transfer_seconds(survey->study->devices,
                                                n ? survey_device(survey, e)->space : device->space,
                                                device->space, course->live_bytes[n]);
                if (seconds < after[d]) {
                    after[d] = seconds;
                    survey->trail[n * survey->device_count + d] = (uint8_t)e;
                }
            }
            after[d] += step_seconds(survey, terms, course, n, d);
            best = after[d] <= after[best] ? d : best;
        }
        previous = devices;
        before = after;
    }
    for (uint32_t n = count; n-- > 0; best = survey->trail[n * survey->device_count + best])
        choices[course->outline->first_choice + n] = (placement)best;
}

/* Moves short runs of nodes to another device for as long as the true prediction falls. */
static void polish(struct survey *survey, const struct terms *terms, const struct course *course,
                   placement *choices) {
    placement *own = choices + course->outline->first_choice;
    uint32_t count = course->outline->node_count;
    double best = predict_run(survey, course, choices).seconds;
    for (double start = INFINITY; best < start;) {
        start = best;
        for (uint32_t move = 0; move < count * survey->device_count * LONGEST_MOVE; move++) {
            uint32_t first = move % count, d = move / count % survey->device_count;
            uint32_t length = 1 + move / count / survey->device_count;
            if (own[first] == d || first + length > count)
                continue;
            placement old[LONGEST_MOVE];
            memcpy(old, own + first, length);
            for (uint32_t n = first; n < first + length; n++)
                own[n] = options(survey, terms, course, n) >> d & 1 ? (placement)d : own[n];
            double seconds = own[first] == d ? predict_run(survey, course, choices).seconds : best;
            if (seconds < best)
                best = seconds;
            else
                memcpy(own + first, old, length);
        }
    }
}

/* Marks the weights whose home is the host: all of them, or those that are read elsewhere. */
static void mark_streams(const struct survey *survey, const struct terms *terms, placement *choices,
                         bool is_exact) {
    const struct study *study = survey->study;
    const tare_graph *graph = study->graph;
    placement *streams = choices + study->choice_count;
    for (tare_tensor x = 0; x < graph->tensor_count; x++) {
        uint32_t holding = survey->holding_of_root[x];
        streams[x] = !is_exact && holding && terms->homes[holding - 1] == HOST_SPACE;
    }
    for (uint32_t c = 0; is_exact && c < study->outline_count; c++) {
        const struct outline *outline = &study->outlines[c];
        for (uint32_t n = 0; n < outline->node_count; n++) {
            if (survey_device(survey, choices[outline->first_choice + n])->space == HOST_SPACE)
                continue;
            for (uint32_t i = 0; i < MAX_INPUTS; i++) {
                tare_tensor root = graph->tensors[graph->nodes[outline->nodes[n]].inputs[i]].root;
                uint32_t holding = survey->holding_of_root[root];
                streams[root] = holding && terms->homes[holding - 1] == HOST_SPACE;
            }
        }
    }
}

double assign(struct survey *survey, struct terms terms, bool is_complete, placement *choices) {
    mark_streams(survey, &terms, choices, false);
    for (uint32_t c = 0; c < survey->study->outline_count; c++) {
        const struct course *course = &survey->courses[c];
        if (!is_complete && course->repeats == 0)
            continue;
        find_path(survey, &terms, course, choices);
        if (survey_is_small(survey))
            polish(survey, &terms, course, choices);
    }
    if (is_complete)
        mark_streams(survey, &terms, choices, true);
    return predict_workload(survey, choices);
}
