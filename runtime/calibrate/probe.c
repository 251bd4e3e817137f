#include "runtime/calibrate/probe.h"

#include "runtime/devices/machine.h"
#include "runtime/plan/draft.h"
#include "support/error.h"

#include <math.h>

enum { MOST_RUNS = 50, MILLISECONDS_PER_FIGURE = 15 };

void probe_begin(struct probe *probe) {
    probe->error.status = TARE_OK;
    probe->session = NULL;
    tare_graph_create(probe->runtime, &probe->graph, &probe->error);
    probe->rows = tare_graph_symbol(probe->graph, "rows", 1, PROBE_ROWS);
}

static tare_status plan_forced(struct probe *probe, bool alternates, tare_plan **plan) {
    const struct devices *devices = &probe->runtime->devices;
    struct study study = {.graph = probe->graph,
                          .devices = devices,
                          .options = {.flags = alternates ? TARE_PLAN_TRACED : 0,
                                      .session_count = 1,
                                      .caller_bytes = probe->held_bytes},
                          .error = &probe->error};
    tare_status status = study_graph(&study);
    placement *choices = status ? NULL : region_allocate(&study.region, placement_bytes(&study), 1);
    for (uint32_t i = 0; choices && i < study.choice_count; i++)
        choices[i] = (placement)(alternates && i % 2 ? devices->usable_count - 1 : probe->device);
    status = choices ? draft(&study, choices, DRAFT_FITTED, plan)
                     : fail_memory(&probe->error, "calibrating");
    region_free(&study.region);
    return status;
}

void probe_open(struct probe *probe, bool alternates) {
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    const tare_load_options options = {.struct_size = sizeof options, .flags = TARE_LOAD_KEEP_PLAN};
    if (!probe->error.status && !tare_graph_status(probe->graph, &probe->error) &&
        !plan_forced(probe, alternates, &plan) &&
        !tare_program_load(plan, &options, &program, &probe->error))
        tare_session_open(program, &probe->session, &probe->error);
    tare_program_release(program);
    tare_plan_release(plan);
}

double probe_seconds(struct probe *probe, uint32_t stage, int64_t rows) {
    double best = INFINITY, now = machine_seconds();
    double end = fmin(now + MILLISECONDS_PER_FIGURE * 1e-3, probe->deadline);
    for (int run = 0; !probe->error.status && run < MOST_RUNS && (run == 0 || now < end); run++) {
        double start = now;
        tare_session_run(probe->session, stage, &rows, 1, &probe->error);
        now = machine_seconds();
        best = fmin(best, now - start);
    }
    return probe->error.status ? 0 : best;
}

tare_status probe_end(struct probe *probe, tare_error *error) {
    tare_session_release(probe->session);
    tare_graph_release(probe->graph);
    tare_status status = probe->error.status;
    if (!status || status == TARE_ERROR_UNSUPPORTED || status == TARE_ERROR_BUDGET)
        return TARE_OK;
    return fail(error, status, "calibrating %s: %s",
                probe->runtime->devices.usable[probe->device]->info.name, probe->error.message);
}
