/* Measures a device's costs on graphs shaped like the layers of a small model. Inputs are zeros, so
 * that no chain of products overflows or slows down on tiny numbers. */
#include "runtime/calibrate/probe.h"
#include "runtime/devices/buffers.h"
#include "runtime/devices/costs.h"
#include "runtime/devices/machine.h"
#include "support/error.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum {
    MILLISECONDS = 1700, /* leaves time for the last probe to end within two seconds */
    WIDTH = 2048,
    HEAD_WIDTH = 64,
    KV_HEADS = 8,
    SLOTS = 2048,
    LAYER_CACHE_BYTES = 2 * SLOTS * KV_HEADS * HEAD_WIDTH * 2,
    CHAIN_NODES = 33,
    MOST_RETRIES = 2,
    /* Bandwidth is measured on more than the last level of cache holds. */
    MOST_WEIGHT_BYTES = 192 << 20,
    LEAST_WEIGHT_BYTES = 48 << 20,
    WEIGHT_FILLER = 0x2C /* an ordinary number in every field of every type */
};

/* Commonest first, in case time runs out; F32 early, as the others are checked against it. */
static const tare_type weight_types[] = {
    TARE_TYPE_Q4_K,   TARE_TYPE_F32,  TARE_TYPE_Q6_K,   TARE_TYPE_Q8_0, TARE_TYPE_F16,
    TARE_TYPE_Q4_0,   TARE_TYPE_BF16, TARE_TYPE_Q5_0,   TARE_TYPE_Q5_K, TARE_TYPE_Q3_K,
    TARE_TYPE_IQ4_XS, TARE_TYPE_Q2_K, TARE_TYPE_IQ4_NL, TARE_TYPE_Q4_1, TARE_TYPE_Q5_1};

struct calibration {
    struct probe probe;
    tare_source *weights;
    uint64_t weight_bytes;
    tare_costs costs;
    tare_error *error;
};

static tare_tensor add_input(struct probe *probe, tare_dim width) {
    return tare_graph_input(probe->graph, "x", TARE_TYPE_F32, 2, (tare_dim[]){probe->rows, width});
}

static double rate(const struct calibration *calibration, double work, double seconds) {
    return seconds > 0 ? work / fmax(seconds - calibration->costs.launch_seconds, seconds / 10) : 0;
}

/* Of stage 0, with as many rows as take some milliseconds. */
static double rate_of_rows(struct calibration *calibration, double work_per_row) {
    int64_t rows = PROBE_ROWS / 16;
    double seconds = probe_seconds(&calibration->probe, 0, rows);
    double few = rate(calibration, work_per_row * (double)rows, seconds);
    if (seconds >= 5e-3)
        return few;
    rows *= seconds < 1.2e-3 ? 16 : 4;
    seconds = probe_seconds(&calibration->probe, 0, rows);
    return fmax(few, rate(calibration, work_per_row * (double)rows, seconds));
}

/* Stage 1 repeats stage 0 on `count` pieces of memory. A device that is slow even from its cache is
 * spared that. */
static double rate_of_streaming(struct calibration *calibration, double piece_bytes,
                                int64_t count) {
    double seconds = probe_seconds(&calibration->probe, 0, 1);
    if (seconds * (double)count > 40e-3)
        return rate(calibration, piece_bytes, seconds);
    return rate(calibration, piece_bytes * (double)count, probe_seconds(&calibration->probe, 1, 1));
}

static tare_status time_small_nodes(struct calibration *calibration) {
    struct probe *probe = &calibration->probe;
    probe_begin(probe);
    tare_tensor wide = add_input(probe, WIDTH), narrow = add_input(probe, 16);
    for (int stage = 0; stage < 3; stage++, tare_graph_stage(probe->graph)) {
        tare_tensor x = stage ? narrow : wide;
        for (int i = 0; i < (stage == 1 ? 1 : CHAIN_NODES); i++)
            x = tare_graph_norm(probe->graph, TARE_OP_RMS_NORM, x, 0, 0, 1);
        tare_graph_output(probe->graph, "y", x);
    }
    probe_open(probe, false);
    double one = probe_seconds(probe, 1, 1), many = probe_seconds(probe, 2, 1);
    calibration->costs.launch_seconds = one;
    calibration->costs.node_seconds = many > 0 ? fmax((many - one) / (CHAIN_NODES - 1), 1e-8) : 0;
    calibration->costs.bytes_per_second =
        rate_of_rows(calibration, CHAIN_NODES * 2.0 * WIDTH * sizeof(float));
    return probe_end(probe, calibration->error);
}

static tare_status time_products(struct calibration *calibration, tare_type type) {
    struct probe *probe = &calibration->probe;
    const tare_type_info *info = tare_type_describe(type);
    uint64_t matrix_bytes = (uint64_t)WIDTH * WIDTH / info->block_values * info->block_bytes;
    int64_t count = (int64_t)(calibration->weight_bytes / matrix_bytes);
    probe_begin(probe);
    tare_tensor input = add_input(probe, WIDTH);
    for (int stage = 0; stage < 2; stage++, tare_graph_stage(probe->graph)) {
        tare_tensor x = input;
        for (int64_t i = 0; i < (stage ? count : 1); i++)
            x = tare_graph_matmul(probe->graph, x,
                                  tare_graph_weight(probe->graph, "w", type, 2,
                                                    (tare_dim[]){WIDTH, WIDTH},
                                                    calibration->weights, i * matrix_bytes));
        tare_graph_output(probe->graph, "y", x);
    }
    probe_open(probe, false);
    double *bytes = &calibration->costs.product_bytes_per_second[type];
    double *operations = &calibration->costs.product_operations_per_second[type];
    *bytes = fmax(*bytes, rate_of_streaming(calibration, (double)matrix_bytes, count));
    *operations = fmax(*operations, rate_of_rows(calibration, 2.0 * WIDTH * WIDTH));
    return probe_end(probe, calibration->error);
}

/* The host's cores multiply any type about as fast as floats, by decoding it. A slower figure
 * usually means that another program had a core, and if it were kept it would misplace nodes in
 * later plans. */
static tare_status retime_if_slow(struct calibration *calibration, tare_type type) {
    const double *rates = calibration->costs.product_operations_per_second;
    tare_status status = TARE_OK;
    for (int retry = 0; !status && retry < MOST_RETRIES; retry++)
        if (rates[type] < 0.9 * fmax(rates[TARE_TYPE_F32], rates[TARE_TYPE_F16]) &&
            machine_seconds() < calibration->probe.deadline)
            status = time_products(calibration, type);
    return status;
}

static tare_status time_attention(struct calibration *calibration) {
    struct probe *probe = &calibration->probe;
    int64_t count = (int64_t)(calibration->weight_bytes / 2 / LAYER_CACHE_BYTES);
    const tare_dim cache_shape[] = {SLOTS, KV_HEADS, HEAD_WIDTH};
    probe_begin(probe);
    tare_tensor input =
        tare_graph_reshape(probe->graph, add_input(probe, WIDTH), 3,
                           (tare_dim[]){probe->rows, WIDTH / HEAD_WIDTH, HEAD_WIDTH});
    for (int stage = 0; stage < 2; stage++, tare_graph_stage(probe->graph)) {
        tare_tensor x = input;
        for (int64_t i = 0; i < (stage ? count : 1); i++) {
            tare_tensor keys =
                tare_graph_state(probe->graph, "keys", TARE_TYPE_F16, 3, cache_shape);
            tare_tensor values =
                tare_graph_state(probe->graph, "values", TARE_TYPE_F16, 3, cache_shape);
            x = tare_graph_attention(probe->graph, x, keys, values, NULL);
        }
        tare_graph_output(probe->graph, "y", x);
    }
    probe_open(probe, false);
    calibration->costs.attention_bytes_per_second =
        rate_of_streaming(calibration, LAYER_CACHE_BYTES, count);
    calibration->costs.attention_operations_per_second =
        rate_of_rows(calibration, 4.0 * WIDTH * SLOTS);
    return probe_end(probe, calibration->error);
}

struct copies {
    double seconds;
    double bytes;
    double count;
};

static void note_copy(void *context, const tare_step *step) {
    struct copies *copies = context;
    if (step->copied_bytes)
        *copies = (struct copies){copies->seconds + step->seconds,
                                  copies->bytes + (double)step->copied_bytes, copies->count + 1};
}

static tare_status time_copies(struct calibration *calibration) {
    struct probe *probe = &calibration->probe;
    probe_begin(probe);
    tare_tensor x = add_input(probe, WIDTH);
    for (int i = 0; i < 4; i++)
        x = tare_graph_unary(probe->graph, TARE_OP_RELU, x);
    tare_graph_output(probe->graph, "y", x);
    probe_open(probe, true);
    probe_seconds(probe, 0, PROBE_ROWS);
    struct copies small = {0}, large = {0};
    tare_session_trace(probe->session, note_copy, &small, NULL);
    probe_seconds(probe, 0, 1);
    tare_session_trace(probe->session, note_copy, &large, NULL);
    if (probe_seconds(probe, 0, PROBE_ROWS) > 0 && small.count > 0) {
        calibration->costs.copy_seconds = small.seconds / small.count;
        calibration->costs.copy_bytes_per_second = large.bytes / large.seconds;
    }
    return probe_end(probe, calibration->error);
}

/* The slowest of those measured stands for the types that were not. */
static void fill_in_others(double *rates) {
    for (int type = 1; type < TARE_COST_TYPES; type++)
        if (rates[type] > 0 && (rates[0] == 0 || rates[type] < rates[0]))
            rates[0] = rates[type];
}

static tare_status time_device(struct calibration *calibration, struct device *device) {
    struct probe *probe = &calibration->probe;
    calibration->costs = (tare_costs){0};
    tare_status status = time_products(calibration, weight_types[0]);
    if (!status)
        status = time_small_nodes(calibration);
    if (!status && device->space != HOST_SPACE && machine_seconds() < probe->deadline)
        status = time_copies(calibration);
    if (!status && machine_seconds() < probe->deadline)
        status = time_attention(calibration);
    for (size_t i = 1; !status && i < COUNT_OF(weight_types) && machine_seconds() < probe->deadline;
         i++) {
        status = time_products(calibration, weight_types[i]);
        if (!status && device->space == HOST_SPACE)
            status = retime_if_slow(calibration, weight_types[i]);
        if (!status && device->space == HOST_SPACE && weight_types[i] == TARE_TYPE_F16)
            status = retime_if_slow(calibration, TARE_TYPE_F32);
    }
    fill_in_others(calibration->costs.product_bytes_per_second);
    fill_in_others(calibration->costs.product_operations_per_second);
    if (!status && calibration->costs.product_bytes_per_second[0] > 0)
        costs_record(device, &probe->runtime->host, &calibration->costs);
    return status;
}

static bool needs_timing(const struct device *device, uint32_t flags) {
    return !device->own->is_software &&
           (device->costs_source == COSTS_DEFAULT ||
            (device->costs_source == COSTS_MEASURED && flags & TARE_CALIBRATE_AGAIN));
}

/* A third of each pool's room, which leaves the rest for the probes' sessions. */
static uint64_t weight_room(const tare_runtime *runtime, uint32_t pool) {
    const struct pool *account = &runtime->pools.items[pool];
    uint64_t room = pools_room(&runtime->pools, pool, NULL);
    return min_u64((room - min_u64(room, account->common_bytes)) / 3, MOST_WEIGHT_BYTES);
}

/* The CPU comes first. It has two shares of the time, and each other device one. */
static tare_status time_devices(struct calibration *calibration, uint32_t flags, uint32_t count,
                                double deadline) {
    tare_runtime *runtime = calibration->probe.runtime;
    struct devices *devices = &runtime->devices;
    tare_status status = TARE_OK;
    for (uint32_t d = devices->usable_count; !status && d-- > 0;) {
        struct device *device = &devices->items[devices->usable[d] - devices->items];
        if (!needs_timing(device, flags))
            continue;
        uint64_t bytes = tare_source_bytes(calibration->weights);
        double now = machine_seconds();
        calibration->weight_bytes = min_u64(bytes, weight_room(runtime, device->pool));
        calibration->probe.device = d;
        calibration->probe.held_bytes = bytes;
        double shares = device->own->kind == TARE_DEVICE_CPU ? 2 : 1;
        calibration->probe.deadline = now + (deadline - now) * shares / (shares + --count);
        if (calibration->weight_bytes >= LEAST_WEIGHT_BYTES)
            status = time_device(calibration, device);
    }
    return status;
}

tare_status tare_runtime_calibrate(tare_runtime *runtime, uint32_t flags, tare_error *error) {
    if (!runtime || flags & ~TARE_CALIBRATE_AGAIN)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "tare_runtime_calibrate: null runtime or unknown flags");
    double deadline = machine_seconds() + MILLISECONDS * 1e-3;
    uint32_t count = 0;
    for (uint32_t d = 0; d < runtime->devices.usable_count; d++)
        count += needs_timing(runtime->devices.usable[d], flags);
    tare_status status = runtime_check_process(runtime, error);
    if (status || !count)
        return status;
    uint64_t bytes = weight_room(runtime, HOST_POOL);
    if (bytes < LEAST_WEIGHT_BYTES) {
        tare_runtime_log(runtime, TARE_LOG_INFO, "the host's budget is too small to calibrate in");
        return TARE_OK;
    }
    const struct memory_kind host = {0};
    tare_buffer buffer;
    struct calibration calibration = {.probe = {.runtime = runtime}, .error = error};
    status = buffer_create(runtime, host, bytes, "calibrating", &buffer, error);
    if (!status)
        status = tare_source_wrap(runtime, memset(buffer.data, WEIGHT_FILLER, bytes), bytes,
                                  &calibration.weights, error);
    if (!status)
        status = time_devices(&calibration, flags, count, deadline);
    tare_source_release(calibration.weights);
    buffer_destroy(runtime, host, &buffer);
    return status;
}
