/* Times the operators that memory limits, on the CPU, at a size that fits the first-level cache,
 * one that fits the last and one that fits none.
 *
 *     tare-bench-operators [NAME]
 *
 * Each figure is the best of several runs of a graph with that one node: microseconds for the
 * smallest size, and gigabytes a second of its inputs and result for the others. `copy` is memcpy
 * on all threads, and so the machine's own figure. */
#include "bench/timing.h"

#include <string.h>

enum { WIDTH = 1024, HEAD = 64, NARROW = 4, MAX_PORTS = 4 };

struct scene {
    tare_graph *graph;
    tare_op op;
    tare_dim rows;
    tare_tensor x; /* [rows, WIDTH] */
    uint32_t port_count;
    tare_tensor ports[MAX_PORTS];
};

static tare_tensor input(struct scene *scene, tare_type type, uint32_t rank,
                         const tare_dim *shape) {
    return scene->ports[scene->port_count++] =
               tare_graph_input(scene->graph, NULL, type, rank, shape);
}

static tare_tensor narrow(const struct scene *scene) {
    return tare_graph_reshape(scene->graph, scene->x, DIMS(scene->rows * WIDTH / NARROW, NARROW));
}

static tare_tensor heads(const struct scene *scene) {
    return tare_graph_reshape(scene->graph, scene->x, DIMS(scene->rows, WIDTH / HEAD, HEAD));
}

static tare_tensor copy(struct scene *scene) {
    return tare_graph_cast(scene->graph, scene->x, TARE_TYPE_F32);
}

static tare_tensor halve(struct scene *scene) {
    return tare_graph_cast(scene->graph, tare_graph_cast(scene->graph, scene->x, TARE_TYPE_F16),
                           TARE_TYPE_F32);
}

static tare_tensor transpose(struct scene *scene) {
    return tare_graph_permute(scene->graph, scene->x, (uint32_t[]){1, 0});
}

static tare_tensor swap_heads(struct scene *scene) {
    return tare_graph_permute(scene->graph, heads(scene), (uint32_t[]){1, 0, 2});
}

static tare_tensor concat(struct scene *scene) {
    return tare_graph_concat(scene->graph, scene->x,
                             input(scene, TARE_TYPE_F32, DIMS(scene->rows, WIDTH)), 1);
}

static tare_tensor gather(struct scene *scene) {
    return tare_graph_gather(scene->graph, scene->x,
                             input(scene, TARE_TYPE_I32, DIMS(scene->rows)));
}

static tare_tensor pick(struct scene *scene) {
    return tare_graph_pick_steps(scene->graph, scene->x, 0,
                                 input(scene, TARE_TYPE_I32, DIMS(scene->rows)));
}

static tare_tensor rotate(struct scene *scene) {
    return tare_graph_rotate(scene->graph, heads(scene),
                             input(scene, TARE_TYPE_F32, DIMS(scene->rows, 2, HEAD / 2)),
                             TARE_PAIRING_HALVES);
}

static tare_tensor norm(struct scene *scene) {
    return tare_graph_norm(scene->graph, scene->op, scene->x,
                           input(scene, TARE_TYPE_F32, DIMS(WIDTH)), 0, 1e-5f);
}

static tare_tensor norm_of_heads(struct scene *scene) {
    return tare_graph_norm(scene->graph, scene->op, heads(scene),
                           input(scene, TARE_TYPE_F32, DIMS(HEAD)), 0, 1e-5f);
}

static tare_tensor binary(struct scene *scene) {
    return tare_graph_binary(scene->graph, scene->op, scene->x,
                             input(scene, TARE_TYPE_F32, DIMS(scene->rows, WIDTH)));
}

static tare_tensor binary_by_row(struct scene *scene) {
    return tare_graph_binary(scene->graph, scene->op, scene->x,
                             input(scene, TARE_TYPE_F32, DIMS(scene->rows, 1)));
}

static tare_tensor binary_narrow(struct scene *scene) {
    return tare_graph_binary(scene->graph, scene->op, narrow(scene),
                             input(scene, TARE_TYPE_F32, DIMS(NARROW)));
}

static tare_tensor binary_of_heads(struct scene *scene) {
    return tare_graph_binary(scene->graph, scene->op, heads(scene),
                             input(scene, TARE_TYPE_F32, DIMS(HEAD)));
}

static tare_tensor unary(struct scene *scene) {
    return tare_graph_unary(scene->graph, scene->op, scene->x);
}

static tare_tensor unary_of_heads(struct scene *scene) {
    return tare_graph_unary(scene->graph, scene->op, heads(scene));
}

static tare_tensor unary_narrow(struct scene *scene) {
    return tare_graph_unary(scene->graph, scene->op, narrow(scene));
}

static tare_tensor unary_whole(struct scene *scene) {
    return tare_graph_unary(scene->graph, scene->op,
                            tare_graph_reshape(scene->graph, scene->x, DIMS(scene->rows * WIDTH)));
}

static const struct subject {
    const char *name;
    tare_tensor (*build)(struct scene *scene);
    tare_op op;
} subjects[] = {
    {"copy", copy, 0},
    {"cast to F16 and back", halve, 0},
    {"transpose", transpose, 0},
    {"permute, rows of 64", swap_heads, 0},
    {"concat", concat, 0},
    {"gather", gather, 0},
    {"pick steps", pick, 0},
    {"rotate", rotate, 0},
    {"layer norm", norm, TARE_OP_LAYER_NORM},
    {"rms norm", norm, TARE_OP_RMS_NORM},
    {"rms norm, rows of 64", norm_of_heads, TARE_OP_RMS_NORM},
    {"add", binary, TARE_OP_ADD},
    {"add, rows of 64", binary_of_heads, TARE_OP_ADD},
    {"add, rows of 4", binary_narrow, TARE_OP_ADD},
    {"subtract", binary, TARE_OP_SUBTRACT},
    {"multiply by a column", binary_by_row, TARE_OP_MULTIPLY},
    {"divide", binary, TARE_OP_DIVIDE},
    {"relu", unary, TARE_OP_RELU},
    {"gelu", unary, TARE_OP_GELU},
    {"gelu (tanh)", unary, TARE_OP_GELU_TANH},
    {"silu", unary, TARE_OP_SILU},
    {"elu", unary, TARE_OP_ELU},
    {"sigmoid", unary, TARE_OP_SIGMOID},
    {"tanh", unary, TARE_OP_TANH},
    {"exp", unary, TARE_OP_EXP},
    {"sqrt", unary, TARE_OP_SQRT},
    {"softmax", unary, TARE_OP_SOFTMAX},
    {"softmax, rows of 64", unary_of_heads, TARE_OP_SOFTMAX},
    {"softmax, rows of 4", unary_narrow, TARE_OP_SOFTMAX},
    {"softmax, one row", unary_whole, TARE_OP_SOFTMAX},
    {"sum", unary, TARE_OP_SUM},
    {"sum, rows of 4", unary_narrow, TARE_OP_SUM},
    {"sum, one row", unary_whole, TARE_OP_SUM},
    {"mean", unary, TARE_OP_MEAN},
    {"max", unary, TARE_OP_MAX},
};

/* Fills it, and returns its bytes. Indices run backwards. */
static int64_t fill(const tare_view *view) {
    int64_t count = view->shape[0] * view->strides[0] / 4;
    for (int64_t i = 0; i < count; i++) {
        if (view->type == TARE_TYPE_I32)
            ((int32_t *)view->data)[i] = (int32_t)(count - 1 - i);
        else
            ((float *)view->data)[i] = (float)(i % 251 + 1) / 100;
    }
    return count * 4;
}

/* Seconds for a run, and the bytes that it reads and writes. */
static double measure(tare_runtime *runtime, const struct subject *subject, int64_t rows,
                      int64_t *bytes) {
    struct scene scene = {.op = subject->op, .rows = rows};
    tare_graph_create(runtime, &scene.graph, NULL);
    scene.x = input(&scene, TARE_TYPE_F32, DIMS(rows, WIDTH));
    tare_tensor result = tare_graph_output(scene.graph, NULL, subject->build(&scene));
    tare_session *session = timing_open(scene.graph);
    const tare_view *view = tare_session_view(session, result);
    *bytes = view->shape[0] * view->strides[0];
    for (uint32_t i = 0; i < scene.port_count; i++)
        *bytes += fill(tare_session_view(session, scene.ports[i]));
    double best = timing_best(session, 0, divide_up(1024, rows));
    tare_session_release(session);
    return best;
}

int main(int count, char **words) {
    tare_runtime *runtime = timing_runtime(0);
    printf("%-24s %12s %12s %12s\n", "", "8 KiB, us", "1 MiB, GB/s", "64 MiB, GB/s");
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        if (count > 1 && !strstr(subjects[i].name, words[1]))
            continue;
        int64_t bytes;
        printf("%-24s %12.2f", subjects[i].name, measure(runtime, &subjects[i], 2, &bytes) * 1e6);
        for (int64_t rows = 256; rows <= 16384; rows *= 64) {
            double seconds = measure(runtime, &subjects[i], rows, &bytes);
            printf(" %12.1f", bytes / seconds * 1e-9);
        }
        putchar('\n');
    }
    tare_runtime_release(runtime);
    return 0;
}
