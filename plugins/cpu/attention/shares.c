/* Sharing attention out among the workers. The shares depend on the sizes and spans alone. */
#include "plugins/cpu/attention/attention.h"

#include "plugins/cpu/families.h"
#include "support/numbers.h"

#include <math.h>
#include <stddef.h>

enum {
    /* With fewer tasks than this, the slots are split among several, whose outputs are joined. */
    ENOUGH_TASKS = 64,
    MAX_SPLIT_ROWS = 1024, /* outputs that may wait to be joined */
    /* n slots make sqrt(n / SPLIT_SLOTS) splits: more would spend their time starting a stream from
     * memory, and fewer would leave workers idle. */
    SPLIT_SLOTS = 64,
    CROSSWISE_ROWS = 8,       /* fewer would leave too many lanes empty */
    INLINE_PRODUCTS = 1 << 15 /* so few multiplications are not worth waking a worker */
};

/* The workspace: a share for each worker, then the outputs and weights of split rows. In floats. */
struct scratch {
    int64_t queries, outputs, scores, staged, per_worker;
    int64_t split_outputs, split_weights, total;
};

struct shares {
    struct attention attention;
    const struct attention_kernels *kernels;
    struct scratch scratch;
    int64_t rows; /* of one key head */
    int64_t block_rows, block_count;
    struct span slots;
    int64_t split_slots, split_count;
};

static int64_t most_splits(int64_t query_count) {
    return max_i64(min_i64(MAX_SPLITS, MAX_SPLIT_ROWS / query_count), 1);
}

/* Enough for the largest sizes and all below, however many slots there are. */
static struct scratch plan_scratch(const struct cpu *cpu, const tare_node *node) {
    const int64_t *shape = node->inputs[0]->shape;
    int64_t width = round_up(shape[2], KEY_BLOCK), query_count = shape[0] * shape[1];
    int64_t rows = min_i64(query_count / node->inputs[1]->shape[1], MAX_TASK_ROWS);
    if (rows >= CROSSWISE_ROWS)
        rows = round_up(rows, KEY_BLOCK);
    int64_t split_rows = min_i64(query_count * MAX_SPLITS, MAX_SPLIT_ROWS);
    struct scratch scratch = {0};
    scratch.outputs = scratch.queries + rows * width;
    scratch.scores = scratch.outputs + rows * width;
    scratch.staged = scratch.scores + rows * TILE_SLOTS;
    scratch.per_worker = scratch.staged + TILE_SLOTS * width;
    scratch.split_outputs = scratch.per_worker * cpu->host->worker_count;
    scratch.split_weights = scratch.split_outputs + split_rows * width;
    scratch.total = scratch.split_weights + split_rows * sizeof(struct row_weight) / sizeof(float);
    return scratch;
}

static float *result_row(const struct attention *attention, int64_t head, int64_t row) {
    return tensor_at(&attention->result, 0, row / attention->group,
                     head * attention->group + row % attention->group);
}

/* Outputs of split rows are [splits, key heads, rows]. */
static void find_split_row(const struct shares *shares, int64_t index, float **output,
                           struct row_weight **weight) {
    float *workspace = (float *)shares->attention.job->workspace;
    *output = workspace + shares->scratch.split_outputs + index * shares->attention.padded_width;
    *weight = (struct row_weight *)(workspace + shares->scratch.split_weights) + index;
}

static void run_task(void *context, uint32_t number, uint32_t worker) {
    const struct shares *shares = context;
    const struct attention *attention = &shares->attention;
    float *own = (float *)attention->job->workspace + worker * shares->scratch.per_worker;
    int64_t split = number % shares->split_count, block = number / shares->split_count;
    /* Under a causal mask the last rows have the most to do, so they go first. */
    int64_t first_row =
        (shares->block_count - 1 - block % shares->block_count) * shares->block_rows;
    int64_t first_slot = shares->slots.first + split * shares->split_slots;
    struct row_weight weights[MAX_TASK_ROWS];
    struct attention_task task = {
        .head = block / shares->block_count,
        .first_row = first_row,
        .row_count = min_i64(shares->block_rows, shares->rows - first_row),
        .slots = {first_slot, min_i64(first_slot + shares->split_slots, shares->slots.end)},
        .queries = own + shares->scratch.queries,
        .scores = own + shares->scratch.scores,
        .staged = own + shares->scratch.staged,
        .outputs = own + shares->scratch.outputs,
        .weights = weights,
    };
    if (shares->split_count > 1)
        find_split_row(shares,
                       (split * attention->keys.heads + task.head) * shares->rows + first_row,
                       &task.outputs, &task.weights);
    shares->kernels->attend(attention, &task);
    for (int64_t i = 0; i < task.row_count && shares->split_count == 1; i++)
        shares->kernels->finish(attention, result_row(attention, task.head, first_row + i),
                                task.outputs + i * attention->padded_width, weights + i, 1, 0);
}

static void join_splits(const void *context, int64_t first, int64_t end) {
    const struct shares *shares = context;
    const struct attention *attention = &shares->attention;
    for (int64_t i = first; i < end; i++) {
        float *outputs;
        struct row_weight *weights;
        find_split_row(shares, i, &outputs, &weights);
        shares->kernels->finish(attention,
                                result_row(attention, i / shares->rows, i % shares->rows), outputs,
                                weights, shares->split_count, attention->keys.heads * shares->rows);
    }
}

/* Finds the least range that holds every span and starts on a block of keys. */
static tare_status cover_spans(const struct attention *attention, struct span *cover) {
    struct span all = {0, attention->keys.slots};
    tare_status status = TARE_OK;
    *cover = (struct span){all.end, 0};
    for (int64_t token = 0; token < attention->queries.shape[1]; token++) {
        const int32_t *given =
            attention->spans.data ? tensor_at(&attention->spans, 0, 0, token) : NULL;
        if (given && (min_i64(given[0], given[1]) < 0 || max_i64(given[0], given[1]) > all.end))
            status = TARE_ERROR_BOUNDS;
        struct span span = token_span(attention, token, all);
        if (span.first < span.end)
            *cover =
                (struct span){min_i64(cover->first, span.first), max_i64(cover->end, span.end)};
    }
    cover->first = min_i64(cover->first, cover->end) / KEY_BLOCK * KEY_BLOCK;
    return status;
}

static void divide(struct shares *shares) {
    int64_t heads = shares->attention.keys.heads, length = shares->slots.end - shares->slots.first;
    shares->block_rows = min_i64(shares->rows, MAX_TASK_ROWS);
    shares->block_count = divide_up(shares->rows, shares->block_rows);
    int64_t splits = min_i64(divide_up(ENOUGH_TASKS, heads * shares->block_count),
                             most_splits(heads * shares->rows));
    splits = max_i64(min_i64(splits, (int64_t)sqrt((double)length / SPLIT_SLOTS)), 1);
    shares->split_slots = max_i64(round_up(divide_up(length, splits), KEY_BLOCK), KEY_BLOCK);
    shares->split_count = max_i64(divide_up(length, shares->split_slots), 1);
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct shares shares = {
        .attention = {.job = job,
                      .queries = job_tensor(job, node->inputs[0]),
                      .keys = job_cache(job, node->inputs[1]),
                      .values = job_cache(job, node->inputs[2]),
                      .spans = job_tensor(job, node->inputs[3]),
                      .bias = job_tensor(job, node->inputs[4]),
                      .result = job_tensor(job, node->result),
                      .scale = node->real},
        .kernels = ISA_SELECT(job->cpu->isa, attention_kernels),
        .scratch = plan_scratch(job->cpu, node),
    };
    struct attention *attention = &shares.attention;
    int64_t query_count = tensor_row_count(&attention->queries), width = attention->keys.width;
    tare_status status = cover_spans(attention, &shares.slots);
    shares.rows = query_count / attention->keys.heads;
    if (shares.rows == 0)
        return status;
    attention->group = attention->queries.shape[2] / attention->keys.heads;
    attention->padded_width = round_up(width, KEY_BLOCK);
    attention->is_crosswise = attention->keys.layout == LAYOUT_PUBLIC &&
                              attention->keys.type == TARE_TYPE_F32 && !attention->bias.data &&
                              shares.rows >= CROSSWISE_ROWS;
    if (attention->bias.shape[1] == 1)
        attention->bias.strides[1] = 0;
    divide(&shares);

    uint32_t task_count = attention->keys.heads * shares.block_count * shares.split_count;
    if (saturating_multiply(query_count * width,
                            shares.slots.end - shares.slots.first + KEY_BLOCK) > INLINE_PRODUCTS)
        job_parallel(job, run_task, &shares, task_count);
    else
        for (uint32_t task = 0; task < task_count; task++)
            run_task(&shares, task, 0);
    if (shares.split_count > 1 && !job_cancelled(job))
        job_ranges(job, join_splits, &shares, query_count, shares.split_count * width);
    return status;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)end;
    const tare_node *node = nodes[group->first];
    if (node->op != TARE_OP_ATTENTION)
        return;
    group->node_count = 1;
    group->workspace_bytes = plan_scratch(cpu, node).total * sizeof(float);
    group->overwrites = node->inputs[0];
}

const struct family attention_family = {offer, run};
