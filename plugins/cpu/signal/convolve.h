/* Convolution on the product kernels. The window of each step of the result is one of their tokens.
 * A worker unfolds the windows of a tile of steps into its own cache, so they never exist for the
 * whole signal. No result depends on the tiles, nor therefore on how a signal is cut into runs. */
#ifndef TARE_CPU_SIGNAL_CONVOLVE_H
#define TARE_CPU_SIGNAL_CONVOLVE_H

#include "plugins/cpu/product/weights.h"
#include "plugins/cpu/signal/signal.h"

struct convolution {
    const struct job *job;
    const struct weight_kernels *kernels;
    struct signal signal;
    tare_window window;
    struct tensor weight, result;
    const float *bias; /* or null */
};

/* Some steps by some outputs, and the scratch to compute them in. */
struct convolution_tile {
    int64_t first_step, step_count; /* at most STREAM_ROWS */
    int64_t first_output, end_output;
    char *packed;   /* for panel_multiply */
    float *sums;    /* PANEL_ROWS for each step */
    float *windows; /* whole chunks for each step */
};

typedef void convolve_tile_function(const struct convolution *work,
                                    const struct convolution_tile *tile);
ISA_DECLARE(convolve_tile_function, convolve_tile);

#endif
