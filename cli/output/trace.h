/* The file of --trace, in Chrome's JSON trace format, which Perfetto opens. Once it is open,
 * nothing here allocates. */
#ifndef TARE_CLI_OUTPUT_TRACE_H
#define TARE_CLI_OUTPUT_TRACE_H

#include <stdio.h>
#include <tare/tare.h>

struct trace {
    FILE *file; /* null if there is no trace; every call then does nothing */
    const char *path;
    const tare_runtime *runtime;
    double origin; /* in seconds: the start of the first step */
    /* In nanoseconds from there: */
    int64_t piece_start, measured_end, predicted_end;
    uint64_t piece_count;
};

tare_status trace_open(struct trace *trace, const char *path, const tare_runtime *runtime,
                       tare_error *error);
/* A tare_trace_function, whose context is the trace. */
void trace_step(void *context, const tare_step *step);
/* Marks the steps since the last call as one token's. */
void trace_end_piece(struct trace *trace);
tare_status trace_close(struct trace *trace, tare_error *error);

#endif
