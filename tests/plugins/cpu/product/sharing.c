/* Plays a stage on make-believe cores with a make-believe clock: the task that is free first claims
 * next, and a patch takes as long as its products would. */
#include "plugins/cpu/product/units.h"
#include "support/numbers.h"
#include "tests/plugins/cpu/harness/case.h"

#include <math.h>
#include <string.h>

enum { MAX_CORES = 64 };

/* The first `fast_count` cores have a speed of 1, and the others half of that. */
struct machine {
    int count;
    int fast_count;
    double least_use; /* of its time */
};

struct play {
    struct units units;
    struct share shares[MAX_CORES];
    struct cursor cursors[MAX_CORES];
    double free_at[MAX_CORES]; /* infinite once the task has ended */
};

static double speed_of(struct machine machine, int core) {
    return core < machine.fast_count ? 1 : 0.5;
}

/* Returns the share of the machine's time that did work, or 0 unless each element was computed
 * once. */
static double play_stage(struct trial *trial, struct machine machine, struct stage_sizes sizes) {
    struct play play = {0};
    units_cut(&play.units, &sizes, play.shares);
    int64_t starts[MAX_RESULTS + 1] = {0}, tokens = sizes.segments * sizes.segment_tokens;
    for (int i = 0; i < MAX_RESULTS; i++)
        starts[i + 1] = starts[i] + sizes.widths[i];
    /* A run of tokens adds the difference of the squares of its bounds to its columns. */
    int64_t width = starts[MAX_RESULTS], *covered = trial_allocate(trial, width, sizeof *covered);
    double end = 0, speeds = 0;
    for (uint32_t left = play.units.shares.count; left > 0;) {
        uint32_t core = 0;
        for (uint32_t i = 1; i < play.units.shares.count; i++)
            core = play.free_at[i] < play.free_at[core] ? i : core;
        play.cursors[core].task = core;
        struct patch patch;
        if (!units_next(&play.units, &play.cursors[core], &patch)) {
            end = fmax(end, play.free_at[core]);
            play.free_at[core] = INFINITY;
            left--;
            continue;
        }
        play.free_at[core] += (double)(patch.columns * patch.tokens) / speed_of(machine, (int)core);
        for (int64_t i = 0; i < patch.columns; i++)
            covered[starts[patch.result] + patch.column + i] +=
                patch.tokens * (2 * patch.token + patch.tokens);
    }
    for (int64_t i = 0; i < width; i++)
        if (covered[i] != tokens * tokens)
            return 0;
    for (int core = 0; core < machine.count; core++)
        speeds += speed_of(machine, core);
    return (double)(width * tokens) / (speeds * end);
}

static void check_layer(struct trial *trial, struct machine machine, int tokens) {
    static const struct {
        int64_t depth;
        int64_t widths[MAX_RESULTS];
        bool is_intermediate;
    } stages[] = {{4096, {4096, 1024, 1024}, false},
                  {4096, {4096}, false},
                  {4096, {14336}, true},
                  {14336, {4096}, false}};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        struct stage_sizes sizes = {.kernels = weight_kernels(watch_isa(), TARE_TYPE_Q4_K),
                                    .is_streamed = tokens == 1,
                                    .takes_chunks = stages[i].is_intermediate && tokens > 1,
                                    .workers = machine.count,
                                    .segments = 1,
                                    .segment_tokens = tokens,
                                    .most_tokens = 128,
                                    .depth = stages[i].depth};
        memcpy(sizes.widths, stages[i].widths, sizeof sizes.widths);
        double use = play_stage(trial, machine, sizes);
        trial_check(trial, use >= machine.least_use,
                    "stage %zu of %d tokens uses %.2f of %d fast and %d slow cores", i, tokens, use,
                    machine.fast_count, machine.count - machine.fast_count);
    }
}

/* Equal shares that stayed equal would use 0.67 of the first two machines, and 0.5 of the last. */
CASE(product, keeps_many_and_unequal_cores_busy) {
    static const struct machine machines[] = {
        {2, 1, 0.9}, {16, 8, 0.9}, {64, 64, 0.9}, {64, 63, 0.75}};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        check_layer(trial, machines[i], 1);
        check_layer(trial, machines[i], 256);
    }
}
