/* The trace has two "processes", for measured and for predicted time. Each has a "thread" for every
 * device, and one for copies. */
#include "cli/output/trace.h"

#include "cli/output/escape.h"
#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { MEASURED = 1, PREDICTED = 2 };
enum { TOKEN_LANE = 1, COPY_LANE = 2, FIRST_DEVICE_LANE = 3 };

/* Viewers take a thread's number to be unique, whatever its process. */
static uint32_t lane_id(int process, uint32_t lane) {
    return 1000 * process + lane;
}

static tare_status fail_to_write(const struct trace *trace, tare_error *error) {
    return fail(error, TARE_ERROR_FILE, "cannot write %s: %s", trace->path, strerror(errno));
}

static void write_name(FILE *file, const char *kind, int process, uint32_t lane, const char *name) {
    fprintf(file, "{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%" PRIu32, kind, process,
            lane);
    fputs(",\"args\":{\"name\":\"", file);
    escape_string(file, ESCAPE_JSON, name);
    fputs("\"}}", file);
}

static void name_lane(FILE *file, int process, uint32_t lane, const char *name) {
    fputs(",\n", file);
    write_name(file, "thread", process, lane_id(process, lane), name);
}

tare_status trace_open(struct trace *trace, const char *path, const tare_runtime *runtime,
                       tare_error *error) {
    static char buffer[1 << 15];
    FILE *file = path ? fopen(path, "we") : NULL;
    *trace = (struct trace){.file = file, .path = path, .runtime = runtime, .piece_start = -1};
    if (!file)
        return path ? fail_to_write(trace, error) : TARE_OK;
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    fputs("{\"traceEvents\":[\n", file);
    write_name(file, "process", MEASURED, MEASURED, "measured");
    fputs(",\n", file);
    write_name(file, "process", PREDICTED, PREDICTED, "predicted");
    name_lane(file, MEASURED, TOKEN_LANE, "tokens");
    for (int process = MEASURED; process <= PREDICTED; process++) {
        name_lane(file, process, COPY_LANE, "copies");
        const tare_device_info *device;
        for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
            name_lane(file, process, FIRST_DEVICE_LANE + i, device->name);
    }
    return TARE_OK;
}

static uint32_t lane_of(const struct trace *trace, const tare_step *step) {
    const tare_device_info *device;
    for (uint32_t i = 0; step->node_count && (device = tare_runtime_device(trace->runtime, i)); i++)
        if (strcmp(device->name, step->device) == 0)
            return FIRST_DEVICE_LANE + i;
    return COPY_LANE;
}

/* Leaves the event open, inside its name. */
static void begin_slice(FILE *file, int process, uint32_t lane, int64_t start, int64_t end) {
    fprintf(file, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%" PRIu32 ",\"ts\":%.3f,\"dur\":%.3f",
            process, lane_id(process, lane), (double)start / 1e3, (double)(end - start) / 1e3);
    fputs(",\"name\":\"", file);
}

/* Slices of one lane must not overlap, so each begins no sooner than `*end`, which it moves. */
static void write_step(struct trace *trace, const tare_step *step, int process, int64_t start,
                       int64_t *end) {
    FILE *file = trace->file;
    double seconds = process == MEASURED ? step->seconds : step->predicted_seconds;
    start = max_i64(start, *end);
    *end = start + llround(seconds * 1e9);
    begin_slice(file, process, lane_of(trace, step), start, *end);
    escape_string(file, ESCAPE_JSON, step->name);
    fprintf(file, "\",\"args\":{\"measured_us\":%.3f,\"predicted_us\":%.3f,", step->seconds * 1e6,
            step->predicted_seconds * 1e6);
    if (step->node_count) {
        fprintf(file, "\"nodes\":%" PRIu32 "}}", step->node_count);
        return;
    }
    fprintf(file, "\"bytes\":%" PRIu64 ",\"to\":\"", step->copied_bytes);
    escape_string(file, ESCAPE_JSON, step->device);
    fputs("\"}}", file);
}

void trace_step(void *context, const tare_step *step) {
    struct trace *trace = context;
    if (trace->origin == 0)
        trace->origin = step->start_seconds;
    int64_t start = llround((step->start_seconds - trace->origin) * 1e9);
    if (trace->piece_start < 0)
        trace->piece_start = max_i64(start, trace->measured_end);
    write_step(trace, step, MEASURED, start, &trace->measured_end);
    write_step(trace, step, PREDICTED, trace->piece_start, &trace->predicted_end);
}

void trace_end_piece(struct trace *trace) {
    if (!trace->file || trace->piece_start < 0)
        return;
    begin_slice(trace->file, MEASURED, TOKEN_LANE, trace->piece_start, trace->measured_end);
    if (trace->piece_count++)
        fprintf(trace->file, "token %" PRIu64 "\"}", trace->piece_count);
    else
        fputs("prompt and token 1\"}", trace->file);
    trace->piece_start = -1;
}

tare_status trace_close(struct trace *trace, tare_error *error) {
    if (!trace->file)
        return TARE_OK;
    fputs("\n]}\n", trace->file);
    bool has_failed = ferror(trace->file);
    has_failed |= fclose(trace->file) != 0;
    trace->file = NULL;
    return has_failed ? fail_to_write(trace, error) : TARE_OK;
}
