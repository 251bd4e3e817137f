/* Cuts a stage's results into units, a strip of columns by a part of the tokens, and runs each
 * result's steps on a unit while its sums are in the cache. */
#include "plugins/cpu/product/product.h"
#include "plugins/cpu/product/stage.h"
#include "plugins/cpu/rows.h"
#include "support/numbers.h"

enum {
    UNITS_PER_WORKER = 8,
    MIN_PART_TOKENS = 48, /* below this, unpacking the weights once more costs over 5% */
    PART_MULTIPLE = 12,   /* of every kernel's tile */
    CLAIMED_TOKENS = 6,   /* how far ahead of the stores their lines are asked for */
    MIN_TASK_PRODUCTS = 1 << 16
};

/* A result at the sizes of this run. */
struct bound_result {
    const struct result *result;
    struct tensor tensor;
    struct tensor operands[MAX_STEPS];
    int64_t strips;
};

struct multiplication {
    const struct pass *pass;
    int stage;
    bool is_last;
    bool prepares_next; /* units then go into the next stage's input */
    bool rounds_next;   /* and if that is quantised, they do so through a strip of a whole chunk */
    bool is_streamed;
    int64_t panel_rows;
    struct bound_result results[MAX_RESULTS];
    int64_t depth;
    int64_t strip_columns;
    int64_t strips; /* of all results */
    int64_t part_tokens;
    int64_t parts; /* of one segment */
    int64_t units;
    int64_t min_task_units;
    int64_t max_run_units; /* side by side, that are computed as one */
};

/* Up to `panel_rows` columns of one result, for some tokens of the pass. */
struct block {
    const struct bound_result *bound;
    int64_t column;
    int64_t columns;
    int64_t token;
    int64_t tokens;
    char *scratch;
};

static float *block_sums(const struct multiplication *work, const struct block *block, int slot) {
    return (float *)(block->scratch + work->pass->workspace->sums[slot]);
}

static float *block_strip(const struct multiplication *work, const struct block *block) {
    return (float *)(block->scratch + work->pass->workspace->strip);
}

/* Where the block's token number `i` goes. */
static float *destination(const struct multiplication *work, const struct block *block, int64_t i) {
    const struct tensor *tensor = &block->bound->tensor;
    if (work->is_last)
        return (float *)tensor_row(tensor, work->pass->first_token + block->token + i) +
               block->column;
    if (work->rounds_next)
        return block_strip(work, block) + i * CHUNK + block->column % CHUNK;
    if (work->prepares_next)
        return (float *)pass_prepared(work->pass, 1, block->column / CHUNK, block->token + i) +
               block->column % CHUNK;
    return pass_intermediate(work->pass) + (block->token + i) * tensor->shape[3] + block->column;
}

static void run_product(const struct multiplication *work, const struct block *block,
                        const struct tensor *weight, float *sums) {
    const struct pass *pass = work->pass;
    int64_t matrix = pass->fusion->stages[work->stage].is_batched
                         ? (pass->first_token + block->token) / block->bound->tensor.shape[2]
                         : 0;
    struct panel panel = {.weights = tensor_row(weight, matrix * weight->shape[2] + block->column),
                          .row_stride = weight->strides[2],
                          .rows = block->columns,
                          .depth = work->depth,
                          .input = pass_prepared(pass, work->stage, 0, block->token),
                          .chunk_stride = pass_chunk_stride(pass, work->stage),
                          .tokens = block->tokens,
                          .is_streamed = work->is_streamed};
    panel.sums = sums;
    panel_multiply(weight_kernels(pass->job->cpu->isa, weight->type), &panel, block->scratch);
}

/* Runs a step on the block's token number `i`. */
static void run_row_step(const struct multiplication *work, const struct block *block, int index,
                         int64_t i, float *to) {
    const struct step *step = &block->bound->result->steps[index];
    enum isa isa = work->pass->job->cpu->isa;
    const float *sums = block_sums(work, block, step->slot) + i * work->panel_rows;
    if (step->op == TARE_OP_MATMUL) {
        weights_decode(isa, TARE_TYPE_F32, to, sums, block->columns);
    } else if (op_is_unary(step->op)) {
        ISA_SELECT(isa, row_unary)(step->op, to, sums, block->columns);
    } else {
        const float *other = block_sums(work, block, 1) + i * work->panel_rows;
        int other_step = 1;
        if (step->operand) {
            const struct tensor *operand = &block->bound->operands[index];
            other_step = operand->strides[3] != 0;
            other = (const float *)tensor_row(operand, work->pass->first_token + block->token + i) +
                    block->column * other_step;
        }
        row_binary_function *binary = ISA_SELECT(isa, row_binary);
        if (step->sums_first)
            binary(step->op, to, sums, 1, other, other_step, block->columns);
        else
            binary(step->op, to, other, other_step, sums, 1, block->columns);
    }
}

/* Other cores may hold these lines, and stores that wait for them soon hold up everything else. */
static void claim_lines(enum isa isa, const char *first, int64_t bytes) {
    for (int64_t offset = 0; isa != ISA_PORTABLE && offset < bytes; offset += CACHE_LINE)
#ifdef __x86_64__
        /* For the baseline the builtin would only read. Whatever has AVX2 accepts this. */
        __asm__ volatile("prefetchw %0" : : "m"(first[offset]));
#else
        __builtin_prefetch(first + offset, 1);
#endif
}

static void run_final_step(const struct multiplication *work, const struct block *block) {
    int64_t ahead = work->is_streamed || work->rounds_next ? 0 : CLAIMED_TOKENS;
    for (int64_t i = -ahead; i < block->tokens; i++) {
        if (ahead > 0 && i + ahead < block->tokens)
            claim_lines(work->pass->job->cpu->isa,
                        (const char *)destination(work, block, i + ahead),
                        block->columns * sizeof(float));
        if (i >= 0)
            run_row_step(work, block, block->bound->result->step_count - 1, i,
                         destination(work, block, i));
    }
}

static void run_block(const struct multiplication *work, const struct block *block) {
    const struct result *result = block->bound->result;
    for (int index = 0; index < result->step_count; index++) {
        const struct step *step = &result->steps[index];
        float *sums = block_sums(work, block, step->slot);
        if (step->op == TARE_OP_MATMUL)
            run_product(work, block, &block->bound->operands[index], sums);
        else if (index + 1 < result->step_count)
            for (int64_t i = 0; i < block->tokens; i++)
                run_row_step(work, block, index, i, sums + i * work->panel_rows);
    }
    run_final_step(work, block);
}

/* Rounds the strip, whose columns are one chunk of the next stage's input. */
static void round_strip(const struct multiplication *work, const struct block *block, int64_t chunk,
                        int64_t columns) {
    const struct pass *pass = work->pass;
    enum input_form form = pass->fusion->stages[1].kernels->form;
    enum isa isa = pass->job->cpu->isa;
    prepare_input_function *prepare = ISA_SELECT(isa, prepare_input);
    for (int64_t i = 0; i < block->tokens; i++) {
        if (i + 1 < block->tokens)
            claim_lines(isa, pass_prepared(pass, 1, chunk, block->token + i + 1),
                        chunk_bytes(form));
        prepare(form, pass_prepared(pass, 1, chunk, block->token + i), 0,
                block_strip(work, block) + i * CHUNK, columns);
    }
}

/* Runs one unit, or as many of the `count` from it on as make one panel, and says how many. */
static int64_t run_units(const struct multiplication *work, int64_t unit, int64_t count,
                         char *scratch) {
    const struct pass *pass = work->pass;
    int64_t strip = unit % work->strips, part = unit / work->strips % work->parts;
    int64_t segment = unit / work->strips / work->parts;
    struct block block = {
        .bound = work->results,
        .token = segment * pass->segment_tokens + part * work->part_tokens,
        .tokens = min_i64(work->part_tokens, pass->segment_tokens - part * work->part_tokens)};
    block.scratch = scratch;
    for (; strip >= block.bound->strips; block.bound++)
        strip -= block.bound->strips;
    count = min_i64(min_i64(count, work->max_run_units), block.bound->strips - strip);
    int64_t first = strip * work->strip_columns;
    int64_t end = min_i64(first + count * work->strip_columns, block.bound->tensor.shape[3]);
    for (block.column = first; block.column < end; block.column += block.columns) {
        if (job_cancelled(pass->job))
            return count;
        block.columns = min_i64(end - block.column, work->panel_rows);
        if (work->prepares_next)
            block.columns = min_i64(block.columns, CHUNK - block.column % CHUNK);
        run_block(work, &block);
    }
    if (work->rounds_next)
        round_strip(work, &block, strip, end - first);
    return count;
}

/* Tasks come in rounds of one for each worker, and a round takes a third of what is left, or half
 * where memory sets the pace. Long tasks keep a worker's prefetches useful, and short ones at the
 * end even out unequal cores. Returns the size of the tasks in the round that starts at `first`. */
static int64_t task_units(const struct multiplication *work, int64_t first) {
    int64_t shares =
        (work->is_streamed ? 2 : 3) * (int64_t)work->pass->job->cpu->host->worker_count;
    int64_t units = max_i64((work->units - first) / shares, work->min_task_units);
    /* Streams an odd number of rows apart do not compete for the same sets of the cache. */
    if (work->is_streamed)
        return units | 1;
    return units > 1 ? units - units % work->max_run_units : units;
}

static void run_task(void *context, uint32_t task, uint32_t worker) {
    const struct multiplication *work = context;
    uint32_t workers = work->pass->job->cpu->host->worker_count;
    int64_t first = 0;
    for (uint32_t round = 0; round < task / workers; round++)
        first += workers * task_units(work, first);
    int64_t size = task_units(work, first);
    first += task % workers * size;
    for (int64_t unit = first, end = min_i64(first + size, work->units); unit < end;)
        unit += run_units(work, unit, end - unit, pass_scratch(work->pass, worker));
}

static uint32_t task_count(const struct multiplication *work) {
    uint32_t workers = work->pass->job->cpu->host->worker_count, count = 0;
    for (int64_t first = 0; first < work->units;) {
        int64_t size = task_units(work, first);
        count += min_i64(workers, divide_up(work->units - first, size));
        first += workers * size;
    }
    return count;
}

static void cut_strips(struct multiplication *work, int64_t columns) {
    work->strip_columns = columns;
    work->strips = 0;
    for (int i = 0; i < work->pass->fusion->stages[work->stage].result_count; i++) {
        work->results[i].strips = divide_up(work->results[i].tensor.shape[3], columns);
        work->strips += work->results[i].strips;
    }
    work->units = work->pass->segments * work->strips;
}

/* Splits the tokens only if every worker would not otherwise get several units. Strips are half a
 * panel, which evens out the end; where a task has two, they run as a whole one. */
static void cut_panels(struct multiplication *work) {
    int64_t workers = work->pass->job->cpu->host->worker_count, tokens = work->pass->segment_tokens;
    int64_t wanted = workers > 1 ? UNITS_PER_WORKER * workers : 1;
    cut_strips(work, work->rounds_next ? CHUNK : PANEL_ROWS / 2);
    int64_t parts =
        min_i64(divide_up(wanted, max_i64(work->units, 1)), divide_up(tokens, MIN_PART_TOKENS));
    work->part_tokens = min_i64(round_up(divide_up(tokens, parts), PART_MULTIPLE),
                                work->pass->workspace->part_tokens);
    work->parts = divide_up(tokens, work->part_tokens);
    work->units *= work->parts;
    work->max_run_units = work->rounds_next ? 1 : 2;
}

static void cut_units(struct multiplication *work, const struct weight_kernels *kernels) {
    work->parts = 1;
    work->part_tokens = work->pass->segment_tokens;
    if (work->is_streamed) {
        cut_strips(work, kernels->streams);
        work->max_run_units = STREAM_ROWS / kernels->streams - 1;
    } else {
        cut_panels(work);
    }
    int64_t products = work->strip_columns * work->part_tokens * work->depth;
    work->min_task_units = divide_up(MIN_TASK_PRODUCTS, max_i64(products, 1));
}

/* Gives an operand the result's shape, by strides of 0. */
static void broadcast(struct tensor *operand, const struct tensor *result) {
    for (int axis = 0; axis < TARE_MAX_RANK; axis++) {
        if (operand->shape[axis] == 1)
            operand->strides[axis] = 0;
        operand->shape[axis] = result->shape[axis];
    }
}

static void bind_result(struct bound_result *bound, const struct job *job,
                        const struct result *result) {
    bound->result = result;
    bound->tensor = job_tensor(job, result->operand);
    for (int i = 0; i < result->step_count; i++) {
        bound->operands[i] = job_tensor(job, result->steps[i].operand);
        if (result->steps[i].op != TARE_OP_MATMUL)
            broadcast(&bound->operands[i], &bound->tensor);
    }
}

void stage_multiply(const struct pass *pass, int index) {
    const struct stage *stage = &pass->fusion->stages[index];
    struct multiplication work;
    work.pass = pass;
    work.stage = index;
    work.is_last = index + 1 == pass->fusion->stage_count;
    work.prepares_next = !work.is_last && !pass_intermediate(pass);
    work.rounds_next = work.prepares_next && pass->fusion->stages[1].kernels->form != INPUT_FLOATS;
    /* This follows from the pass and not from a unit, so that the split changes no result. */
    work.is_streamed = pass->segment_tokens <= stage->kernels->stream_tokens;
    work.panel_rows = work.is_streamed ? STREAM_ROWS : PANEL_ROWS;
    work.depth = job_tensor(pass->job, stage->input).shape[3];
    for (int i = 0; i < stage->result_count; i++)
        bind_result(&work.results[i], pass->job, &stage->results[i]);
    cut_units(&work, stage->kernels);
    job_parallel(pass->job, run_task, &work, task_count(&work));
}
