/* Sharing attention out among the workers. How slots are split, and so every result, depends on the
 * sizes and spans alone. */
#include "plugins/cpu/attention/attention.h"

#include "plugins/cpu/families.h"
#include "support/numbers.h"

#include <math.h>
#include <stddef.h>

enum {
    /* With fewer tasks than this, the slots are split among several, whose outputs are joined. */
    ENOUGH_TASKS = 64,
    MAX_SPLIT_ROWS = 1024, /* outputs that may wait to be joined */
    /* n slots make sqrt(n / SPLIT_SLOTS) splits: more would spend their time starting and joining,
       and fewer would leave workers idle. */
    SPLIT_SLOTS = 128,
    MIN_PART_ROWS = 2,
    CROSSWISE_ROWS = 8, /* fewer would leave too many lanes empty */
    /* So few rows wait for memory, which must not go idle between their tasks. */
    CHAINED_ROWS = 16,
    CHAINS_PER_WORKER = 2,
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
    int64_t rows;      /* of one key head */
    bool are_apart;    /* each token is a block, whose own span is split */
    int64_t part_rows; /* of a block, for one task */
    struct span slots;
    uint32_t block_count, split_count, part_count, task_count, chain_count;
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

static int64_t split_length(struct span slots, int64_t split_count) {
    return round_up(divide_up(max_i64(slots.end - slots.first, 1), split_count), KEY_BLOCK);
}

static uint32_t task_split(const struct shares *shares, uint32_t number) {
    return number / shares->part_count % shares->split_count;
}

/* The head, rows and slots of a task. */
static struct attention_task describe_task(const struct shares *shares, uint32_t number) {
    int64_t block_rows = shares->attention.block_rows;
    uint32_t block = number / shares->part_count / shares->split_count;
    /* Under a causal mask the last rows have the most to do, so they go first. */
    int64_t index = shares->block_count - 1 - block % shares->block_count;
    struct span slots = shares->slots;
    if (shares->are_apart) {
        slots = token_span(&shares->attention, index, slots);
        slots.first &= -KEY_BLOCK;
    }
    int64_t length = split_length(slots, shares->split_count);
    int64_t first_slot = slots.first + task_split(shares, number) * length;
    int64_t first_row = index * block_rows + number % shares->part_count * shares->part_rows;
    int64_t end_row = min_i64((index + 1) * block_rows, shares->rows);
    return (struct attention_task){
        .head = block / shares->block_count,
        .next_head = -1,
        .first_row = first_row,
        .row_count = min_i64(shares->part_rows, end_row - first_row),
        .slots = {first_slot, min_i64(first_slot + length, slots.end)},
    };
}

static void run_task(const struct shares *shares, struct attention_task task, int64_t split,
                     uint32_t worker) {
    const struct attention *attention = &shares->attention;
    float *own = (float *)attention->job->workspace + worker * shares->scratch.per_worker;
    struct row_weight weights[MAX_TASK_ROWS];
    task.queries = own + shares->scratch.queries;
    task.scores = own + shares->scratch.scores;
    task.staged = own + shares->scratch.staged;
    task.outputs = own + shares->scratch.outputs;
    task.weights = weights;
    if (shares->split_count > 1)
        find_split_row(shares,
                       (split * attention->keys.heads + task.head) * shares->rows + task.first_row,
                       &task.outputs, &task.weights);
    shares->kernels->attend(attention, &task);
    for (int64_t i = 0; i < task.row_count && shares->split_count == 1; i++)
        shares->kernels->finish(attention, result_row(attention, task.head, task.first_row + i),
                                task.outputs + i * attention->padded_width, weights + i, 1, 0);
}

/* A chain is consecutive tasks, each of which fetches the first slots of the next as it ends. */
static void run_chain(void *context, uint32_t chain, uint32_t worker) {
    const struct shares *shares = context;
    /* The longer chains go first, so that the workers end together. */
    uint32_t length = shares->task_count / shares->chain_count;
    uint32_t longer = shares->task_count % shares->chain_count;
    uint32_t number = chain * length + min_u64(chain, longer);
    uint32_t end = number + length + (chain < longer);
    for (struct attention_task next = describe_task(shares, number); number < end; number++) {
        struct attention_task task = next;
        if (number + 1 < end) {
            next = describe_task(shares, number + 1);
            task.next_head = next.head;
            task.next_slot = next.slots.first;
        }
        run_task(shares, task, task_split(shares, number), worker);
    }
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

/* The longest span if no token shares a slot with the one before it, as when each of several
 * sequences decodes one; or else 0. */
static int64_t longest_span_apart(const struct attention *attention, struct span cover) {
    struct span previous = {0, 0};
    int64_t longest = 0;
    for (int64_t token = 0; token < attention->queries.shape[1]; token++) {
        struct span span = token_span(attention, token, cover);
        if (max_i64(span.first, previous.first) < min_i64(span.end, previous.end))
            return 0;
        longest = max_i64(longest, span.end - span.first);
        previous = span;
    }
    return longest;
}

static uint32_t count_splits(const struct shares *shares, int64_t length) {
    int64_t heads = shares->attention.keys.heads, blocks = heads * shares->block_count;
    int64_t splits = (int64_t)sqrt((double)length / SPLIT_SLOTS);
    splits += splits > 1 && blocks * splits % 2; /* cores mostly come in even numbers */
    splits = min_i64(splits, divide_up(ENOUGH_TASKS, blocks));
    return max_i64(min_i64(splits, most_splits(heads * shares->rows)), 1);
}

/* Workers that would be left idle take parts of a token's rows. Those all see the same slots, so no
 * result changes. */
static void cut_parts(struct shares *shares, uint32_t worker_count) {
    int64_t rows = shares->attention.block_rows;
    uint32_t wholes = shares->attention.keys.heads * shares->block_count * shares->split_count;
    int64_t parts = shares->are_apart ? min_i64(worker_count / wholes, rows / MIN_PART_ROWS) : 1;
    shares->part_rows = divide_up(rows, max_i64(parts, 1));
    shares->part_count = divide_up(rows, shares->part_rows);
    shares->task_count = wholes * shares->part_count;
}

static void divide(struct shares *shares) {
    struct attention *attention = &shares->attention;
    int64_t length = longest_span_apart(attention, shares->slots);
    shares->are_apart = length && attention->group <= MAX_TASK_ROWS;
    if (!shares->are_apart)
        length = shares->slots.end - shares->slots.first;
    attention->block_rows =
        shares->are_apart ? attention->group : min_i64(shares->rows, MAX_TASK_ROWS);
    shares->block_count = divide_up(shares->rows, attention->block_rows);
    shares->split_count = count_splits(shares, length);
    bool is_shared =
        saturating_multiply(attention->keys.heads * shares->rows * attention->keys.width,
                            length + KEY_BLOCK) > INLINE_PRODUCTS;
    uint32_t worker_count = attention->job->cpu->host->worker_count;
    cut_parts(shares, is_shared ? worker_count : 1);
    shares->chain_count = is_shared ? shares->task_count : 1;
    if (attention->block_rows <= CHAINED_ROWS)
        shares->chain_count =
            min_u64(shares->chain_count, (uint64_t)CHAINS_PER_WORKER * worker_count);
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

    if (shares.chain_count > 1)
        job_parallel(job, run_chain, &shares, shares.chain_count);
    else
        run_chain(&shares, 0, 0);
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
