/* A small graph forced onto one device, to be timed. A probe keeps its first failure, after which
 * every time that it gives is 0. */
#ifndef TARE_CALIBRATE_PROBE_H
#define TARE_CALIBRATE_PROBE_H

#include "runtime/runtime.h"

enum { PROBE_ROWS = 512 };

struct probe {
    tare_runtime *runtime;
    uint32_t device;     /* among the usable ones */
    uint64_t held_bytes; /* by the caller, on the host */
    double deadline;     /* past it, nothing is run twice */
    tare_graph *graph;
    tare_dim rows; /* the graph's one symbol, from 1 to PROBE_ROWS */
    tare_session *session;
    tare_error error;
};

/* Starts a graph. */
void probe_begin(struct probe *probe);
/* Plans, loads and opens it. With `alternates`, it is traced and every other node is the CPU's. */
void probe_open(struct probe *probe, bool alternates);
/* The best of a few runs. */
double probe_seconds(struct probe *probe, uint32_t stage, int64_t rows);
/* A device that declines the graph or has no room for it is no failure. */
tare_status probe_end(struct probe *probe, tare_error *error);

#endif
