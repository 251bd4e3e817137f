#include "conformance/trial.h"

#include "support/error.h"
#include "support/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_INPUTS = 32 };

struct mapping {
    struct mapping *next;
    void *start;
    size_t bytes;
};

struct input {
    struct sample sample;
    int64_t shape[TARE_MAX_RANK]; /* of the sample */
};

/* What lasts for one graph. */
struct round {
    struct region region;
    struct mapping *mappings;
    tare_session *session;
    bool has_run, has_failed, is_checked;
    tare_error failure; /* the first */
    uint32_t symbol_count, input_count;
    tare_dim symbols[TRIAL_MAX_SYMBOLS];
    struct input inputs[MAX_INPUTS];
};

struct trial_state {
    struct round round;
    trial_observer observer;
    char label[256];
    int failures, checks;
    uint64_t random, digest; /* of every result */
};

bool trial_check(struct trial *trial, bool condition, const char *format, ...) {
    trial->state->checks++;
    struct round *round = &trial->state->round;
    round->is_checked = true;
    trial->state->failures += !condition;
    if (condition || round->failure.status)
        return condition;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&round->failure, TARE_ERROR_NUMERIC, format, arguments);
    va_end(arguments);
    return false;
}

static void end_round(struct trial *trial) {
    struct round *round = &trial->state->round;
    if (round->is_checked)
        trial->state->observer(trial->state->label,
                               round->failure.status ? round->failure.message : NULL);
    tare_session_release(round->session);
    tare_plan_release(trial->plan);
    tare_graph_release(trial->graph);
    for (const struct mapping *mapping = round->mappings; mapping; mapping = mapping->next)
        munmap(mapping->start, mapping->bytes);
    region_free(&round->region);
    *round = (struct round){.region.allocator = tare_runtime_allocator(trial->runtime)};
    *trial = (struct trial){.runtime = trial->runtime,
                            .options.struct_size = sizeof trial->options,
                            .state = trial->state};
}

void trial_begin(struct trial *trial, const char *format, ...) {
    end_round(trial);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->state->label, sizeof trial->state->label, format, arguments);
    va_end(arguments);
    if (tare_graph_create(trial->runtime, &trial->graph, NULL) != TARE_OK)
        abort();
}

uint32_t trial_random(struct trial *trial) {
    trial->state->random = trial->state->random * 6364136223846793005u + 1442695040888963407u;
    return trial->state->random >> 32;
}

float trial_uniform(struct trial *trial) {
    return (float)(trial_random(trial) * 0x1p-31 - 1);
}

void *trial_allocate(struct trial *trial, int64_t count, int64_t item_bytes) {
    void *memory = region_allocate(&trial->state->round.region, count, item_bytes);
    if (!memory)
        abort();
    return memory;
}

void *trial_guarded(struct trial *trial, int64_t bytes) {
    struct round *round = &trial->state->round;
    size_t page = sysconf(_SC_PAGESIZE), usable = round_up(bytes, page);
    char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + usable, page, PROT_NONE) != 0)
        abort();
    struct mapping *mapping = trial_allocate(trial, 1, sizeof *mapping);
    *mapping = (struct mapping){round->mappings, start, usable + page};
    round->mappings = mapping;
    return start + usable - bytes;
}

tare_dim trial_symbol(struct trial *trial, int64_t size, int64_t max) {
    struct round *round = &trial->state->round;
    if (round->symbol_count == TRIAL_MAX_SYMBOLS)
        abort();
    trial->sizes[round->symbol_count] = size;
    return round->symbols[round->symbol_count++] = tare_graph_symbol(trial->graph, "n", 0, max);
}

/* Fills in a tensor's present sizes, padded in front to rank 4, and returns their product. */
static int64_t present_shape(const struct trial *trial, tare_tensor x, int64_t *shape) {
    const struct round *round = &trial->state->round;
    int64_t count = 1;
    for (int axis = 0; axis < TARE_MAX_RANK; axis++) {
        tare_dim dim = tare_graph_dim(trial->graph, x, axis - TARE_MAX_RANK);
        shape[axis] = dim ? dim : 1;
        for (uint32_t i = 0; i < round->symbol_count; i++)
            if (dim == round->symbols[i])
                shape[axis] = trial->sizes[i];
        count *= shape[axis];
    }
    return count;
}

static struct sample add_input(struct trial *trial, tare_type type, uint32_t rank,
                               const tare_dim *shape) {
    struct round *round = &trial->state->round;
    if (round->input_count == MAX_INPUTS)
        abort();
    struct input *input = &round->inputs[round->input_count++];
    input->sample.tensor = tare_graph_input(trial->graph, "input", type, rank, shape);
    input->sample.count = present_shape(trial, input->sample.tensor, input->shape);
    input->sample.values = trial_allocate(trial, input->sample.count, sizeof(float));
    return input->sample;
}

struct sample trial_input(struct trial *trial, uint32_t rank, const tare_dim *shape) {
    struct sample sample = add_input(trial, TARE_TYPE_F32, rank, shape);
    for (int64_t i = 0; i < sample.count; i++)
        sample.values[i] = trial_uniform(trial);
    return sample;
}

struct sample trial_integers(struct trial *trial, uint32_t rank, const tare_dim *shape) {
    return add_input(trial, TARE_TYPE_I32, rank, shape);
}

tare_tensor trial_weight(struct trial *trial, tare_type type, uint32_t rank, const tare_dim *shape,
                         const void *data) {
    const tare_type_info *info = tare_type_describe(type);
    int64_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        count *= shape[axis];
    int64_t bytes = count / info->block_values * info->block_bytes;
    tare_source *source;
    if (tare_source_wrap(trial->runtime, memcpy(trial_guarded(trial, bytes), data, bytes), bytes,
                         &source, NULL) != TARE_OK)
        abort();
    tare_tensor weight = tare_graph_weight(trial->graph, "weight", type, rank, shape, source, 0);
    tare_source_release(source);
    return weight;
}

tare_tensor trial_output(struct trial *trial, tare_tensor x) {
    return tare_graph_output(trial->graph, "output", x);
}

static char *view_row(const tare_view *view, const int64_t *shape, int64_t row) {
    char *at = view->data;
    for (int axis = (int)view->rank - 2, padded = TARE_MAX_RANK - 2; axis >= 0; axis--, padded--) {
        at += row % shape[padded] * view->strides[axis];
        row /= shape[padded];
    }
    return at;
}

static void fill_input(const tare_session *session, const struct input *input) {
    const tare_view *view = tare_session_view(session, input->sample.tensor);
    int64_t width = input->shape[TARE_MAX_RANK - 1];
    if (!view)
        return;
    memset(view->data, 0xFF, view->shape[0] * view->strides[0]);
    for (int64_t i = 0; i < input->sample.count; i += width)
        memcpy(view_row(view, input->shape, i / width), input->sample.values + i,
               width * sizeof(float));
}

static tare_status open_session(struct trial *trial, tare_error *error) {
    tare_program *program = NULL;
    tare_status status = tare_plan_create(trial->graph, &trial->options, &trial->plan, error);
    if (status == TARE_OK)
        status = tare_program_load(trial->plan, NULL, &program, error);
    if (status == TARE_OK)
        status = tare_session_open(program, &trial->state->round.session, error);
    tare_program_release(program);
    return status;
}

bool trial_run(struct trial *trial, uint32_t stage) {
    struct round *round = &trial->state->round;
    if (round->has_failed)
        return false;
    tare_error error = {0};
    tare_status status = round->has_run ? TARE_OK : open_session(trial, &error);
    for (uint32_t i = 0; status == TARE_OK && i < round->input_count; i++)
        fill_input(round->session, &round->inputs[i]);
    if (status == TARE_OK)
        status = tare_session_run(round->session, stage, trial->sizes, round->symbol_count, &error);
    round->has_run = true;
    round->has_failed = status != TARE_OK;
    return trial_check(trial, status == TARE_OK, "%s", error.message);
}

struct sample trial_result(struct trial *trial, tare_tensor output) {
    struct trial_state *state = trial->state;
    int64_t shape[TARE_MAX_RANK];
    int64_t count = present_shape(trial, output, shape), width = shape[TARE_MAX_RANK - 1];
    struct sample result = {output, 0, {trial_allocate(trial, count, sizeof(float))}};
    if (!state->round.has_run)
        trial_run(trial, 0);
    if (state->round.has_failed)
        return result;
    const tare_view *view = tare_session_view(state->round.session, output);
    for (; result.count < count; result.count += width)
        memcpy(result.values + result.count, view_row(view, shape, result.count / width),
               width * sizeof(float));
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        if (!isnan(result.values[i]))
            memcpy(&bits, result.values + i, sizeof bits);
        state->digest = (state->digest ^ bits) * 0x100000001B3u;
    }
    return result;
}

bool trial_compare(struct trial *trial, tare_tensor output, const double *expected, double absolute,
                   double relative) {
    struct sample result = trial_result(trial, output);
    for (int64_t i = 0; i < result.count; i++) {
        double got = result.values[i], allowed = absolute + relative * fabs(expected[i]);
        if (isfinite(expected[i]) ? fabs(got - expected[i]) <= allowed
                                  : got == expected[i] || (isnan(got) && isnan(expected[i])))
            continue;
        return trial_check(trial, false,
                           "element %" PRId64 " of %" PRId64 " is %.9g, not within %.2g of %.9g", i,
                           result.count, got, allowed, expected[i]);
    }
    return !trial->state->round.has_failed;
}

struct verdict trial_perform(case_function function, tare_runtime *runtime,
                             trial_observer observer) {
    struct trial_state state = {.observer = observer, .random = 1};
    struct trial trial = {.runtime = runtime, .state = &state};
    trial_begin(&trial, "the case");
    function(&trial);
    if (!state.checks)
        trial_check(&trial, false, "it checked nothing");
    end_round(&trial);
    return (struct verdict){state.failures, state.digest};
}
