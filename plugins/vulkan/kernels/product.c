/* Chooses the shaders of products, and lists their dispatches.
 *
 * With few tokens the vector shader reads x directly. With more, x is first prepared in the
 * workspace, in the form that a tiled shader reads. If the plan limits the rows in the workspace,
 * tokens go in passes, and a stage that only feeds the next joins it, so that the wide middle of a
 * feed-forward exists for one pass at a time. */
#include "plugins/vulkan/kernels/fusion.h"
#include "plugins/vulkan/kernels/rows.h"
#include "support/numbers.h"

enum {
    VECTOR_TOKENS = 4, /* for each workgroup, if there is more than one */
    USUAL_LANES = 32,
    SMALL_TILE = 64,
    LARGE_TILE = 128,
    LARGE_TILE_BYTES = 36 << 10, /* of shared memory, unless it stages bytes */
    MIN_PASS_TOKENS = 32
};

struct pass {
    struct listing *listing;
    dimension tokens;
    uint32_t token_extent;
    uint32_t full_tokens;       /* in any pass but the last */
    const tare_operand *middle; /* the result that lies at the start of the workspace, or null */
    uint64_t middle_bytes;
};

/* An input in the workspace, as [outer, inner, tokens] rows. */
struct prepared {
    uint32_t form;
    uint32_t strides[3];
    uint64_t bytes;
};

static bool has_few_tokens(const struct stage *stage) {
    return operand_dimension(stage->x, -2).most <= FEW_TOKENS;
}

/* The address of the pass's first token in an operand whose tokens are `stride` apart. */
static uint64_t touch_tokens(const struct pass *pass, const tare_operand *operand, uint32_t stride,
                             bool is_written) {
    if (operand == pass->middle)
        return listing_workspace(pass->listing, 0, pass->middle_bytes, is_written);
    return (is_written ? listing_write : listing_read)(pass->listing, operand) +
           (uint64_t)pass->tokens.first * stride;
}

/* ---- Preparing the input of tiles ---- */

/* F32 and BF16 weights may not fit F16. Small products gain nothing from matrix units. */
static uint32_t choose_form(const struct kernel_device *device, const tare_operand *weight) {
    bool is_large = weight->rank == 2 && min_i64(weight->shape[0], weight->shape[1]) >= SMALL_TILE;
    if (device_multiplies_matrices(device) && is_large &&
        (is_quantised(weight->type) || weight->type == TARE_TYPE_F16))
        return FORM_HALVES;
    return device->has_integer_dot && is_quantised(weight->type) ? FORM_BYTES : FORM_FLOATS;
}

static struct prepared lay_out(const struct pass *pass, const tare_operand *x, uint32_t form) {
    uint64_t padded = round_up(operand_dimension(x, -1).most, PREPARED_STEP);
    struct prepared prepared = {.form = form,
                                .bytes = form == FORM_FLOATS  ? 4 * padded
                                         : form == FORM_BYTES ? padded / QUANTISED_UNIT * 48
                                                              : 2 * padded + PREPARED_TAIL};
    for (int axis = 2; axis >= 0; axis--) {
        prepared.strides[axis] = (uint32_t)prepared.bytes;
        prepared.bytes *= axis == 2 ? pass->tokens.most : operand_dimension(x, axis - 4).most;
    }
    return prepared;
}

static uint64_t touch_prepared(const struct pass *pass, const struct prepared *prepared,
                               bool is_written) {
    return listing_workspace(pass->listing, round_up(pass->middle_bytes, KERNEL_ALIGNMENT),
                             prepared->bytes, is_written);
}

static void prepare(const struct pass *pass, const struct stage *stage,
                    const struct prepared *prepared) {
    const tare_operand *x = stage->x;
    const uint32_t *strides = prepared->strides;
    struct rows_parameters parameters = {
        .x = with_strides(touch_tokens(pass, x, operand_stride(x, -2), false), x),
        .result = {touch_prepared(pass, prepared, true), {strides[0], strides[1], strides[2]}}};
    struct grid grid = element_grid(x, parameters.extents);
    grid.factors[2] = pass->tokens;
    parameters.extents[2] = pass->token_extent;
    emit_rows(pass->listing, stage->norm, prepared->form, grid, &parameters);
}

/* ---- Dispatches ---- */

/* A dispatch in the making: one product, or one part of a split weight. */
struct job {
    const struct pass *pass;
    const struct stage *stage;
    const struct product *product;
    dimension rows;
    uint32_t options;
    struct product_parameters parameters;
};

static uint64_t read_from_row(struct listing *listing, const tare_operand *vector, uint32_t row) {
    return vector ? listing_read(listing, vector) + row * sizeof(float) : 0;
}

static void add_epilogue(struct job *job, uint32_t first_row) {
    const struct product *product = job->product;
    struct listing *listing = job->pass->listing;
    struct product_parameters *p = &job->parameters;
    job->options |= (uint32_t)product->activation;
    p->bias = read_from_row(listing, product->bias, first_row);
    if (product->second_weight) {
        job->options |= PRODUCT_GATES;
        p->other = listing_read(listing, product->second_weight);
        p->extra = listing_read(listing, product->second_bias);
    } else if (product->addend) {
        job->options |= PRODUCT_ADDS;
        p->other_stride = operand_stride(product->addend, -2);
        p->other = touch_tokens(job->pass, product->addend, p->other_stride, false) +
                   first_row * sizeof(float);
    } else if (product->rotation) {
        const tare_operand *table = product->rotation->inputs[1];
        bool in_halves = product->rotation->integer == TARE_PAIRING_HALVES;
        job->options |= PRODUCT_ROTATES | (in_halves ? PRODUCT_ROTATES_HALVES : 0);
        p->other_stride = operand_stride(table, 0);
        p->other = touch_tokens(job->pass, table, p->other_stride, false);
        p->head_width = (uint32_t)product->rotation->result->shape[2];
        p->pairs = (uint32_t)table->shape[2];
    }
}

static void add_result(struct job *job, uint32_t first_row) {
    const tare_operand *result = job->product->result;
    const tare_node *write = job->product->write;
    struct product_parameters *p = &job->parameters;
    bool is_f16 = result->type == TARE_TYPE_F16;
    p->result_stride = operand_stride(result, job->stage->x->rank > 2 ? -2 : 0);
    p->result = touch_tokens(job->pass, result, write ? 0 : p->result_stride, true) +
                (uint64_t)first_row * (is_f16 ? 2 : 4);
    if (write) {
        job->options |= PRODUCT_SCATTERS | (is_f16 ? PRODUCT_STORES_F16 : 0);
        p->extra = touch_tokens(job->pass, write->inputs[1], sizeof(int32_t), false);
        p->slots = (uint32_t)result->shape[0];
    }
}

static uint64_t two_words(uint32_t low, uint32_t high) {
    return (uint64_t)high << 32 | low;
}

static uint64_t batch_strides(const tare_operand *operand) {
    return two_words(operand_stride(operand, -4), operand_stride(operand, -3));
}

/* Each workgroup takes `tokens` tokens and `sums` sums of each. */
static void emit(struct job *job, struct pipeline pipeline, uint32_t tokens, uint32_t sums,
                 uint64_t x_batch_strides) {
    const tare_operand *x = job->stage->x, *weight = job->product->weight;
    struct product_parameters *p = &job->parameters;
    struct grid grid = {
        .factors = {operand_dimension(x, -4), operand_dimension(x, -3),
                    in_blocks(job->rows, job->product->second_weight ? sums / 2 : sums),
                    in_blocks(job->pass->tokens, tokens)},
        .items_each = 1,
        .work = (uint64_t)sums * operand_dimension(x, -1).most *
                (tokens + (is_quantised(weight->type) ? 16 : 48))};
    if (x->rank > 2) {
        job->options |= PRODUCT_BATCHES;
        p->gain = two_words(extent_of(grid.factors[0]), extent_of(grid.factors[1]));
        p->shift = x_batch_strides;
        p->other = batch_strides(weight);
        p->extra = batch_strides(job->product->result);
    }
    pipeline.type = weight->type;
    pipeline.is_ragged = is_ragged(weight);
    listing_emit(job->pass->listing, pipeline, &grid, job->options, p, sizeof *p);
}

static uint64_t count_sums(const struct job *job, dimension rows) {
    return (uint64_t)rows.most * (job->product->second_weight ? 2 : 1);
}

/* Fewer lanes to a row share the staged input among more rows, and more make more workgroups. */
static uint32_t choose_lanes(const struct job *job) {
    const tare_operand *weight = job->product->weight;
    uint64_t units = divide_up(operand_dimension(weight, -1).most,
                               is_quantised(weight->type) ? QUANTISED_UNIT : PLAIN_UNIT);
    uint64_t ample = job->pass->listing->device->is_software ? 0 : AMPLE_WORKGROUPS;
    /* The products of a stage run side by side, and so fill the card between them. */
    bool is_alone = job->stage->product_count == 1 && job->pass->tokens.most == 1;
    uint32_t lanes = LEAST_LANES, most = is_alone ? 2 * USUAL_LANES : USUAL_LANES;
    while (lanes < most && lanes < units &&
           count_sums(job, job->rows) / 2 * lanes < ample * TOKEN_THREADS)
        lanes *= 2;
    return lanes;
}

static void emit_vector(struct job *job) {
    const struct pass *pass = job->pass;
    const tare_operand *x = job->stage->x;
    const tare_node *norm = job->stage->norm;
    struct product_parameters *p = &job->parameters;
    p->x_stride = operand_stride(x, -2);
    p->x = touch_tokens(pass, x, p->x_stride, false);
    if (norm) {
        job->options |= norm->op == TARE_OP_RMS_NORM ? PRODUCT_RMS_NORM : PRODUCT_LAYER_NORM;
        p->gain = listing_read(pass->listing, norm->inputs[1]);
        p->shift = listing_read(pass->listing, norm->inputs[2]);
        p->epsilon = norm->real;
    }
    const struct kernel_device *device = pass->listing->device;
    const tare_operand *weight = job->product->weight;
    bool has_dots = device->has_integer_dot && device_subgroup_size(device) > 1;
    bool is_plain = !is_quantised(weight->type);
    struct pipeline pipeline = {
        .shader = has_dots && !is_plain ? SHADER_INTEGER_VECTOR : SHADER_FLOAT_VECTOR,
        .variant = pass->tokens.most == 1 ? 1 : VECTOR_TOKENS,
        .breadth = is_plain && !is_ragged(weight) ? QUANTISED_UNIT / PLAIN_UNIT : 1};
    p->lanes = choose_lanes(job);
    emit(job, pipeline, pipeline.variant, TOKEN_THREADS / p->lanes * 2, batch_strides(x));
}

static void emit_tiles(struct job *job, const struct prepared *prepared) {
    static const enum shader shaders[] = {[FORM_FLOATS] = SHADER_FLOAT_TILES,
                                          [FORM_BYTES] = SHADER_INTEGER_TILES,
                                          [FORM_HALVES] = SHADER_MATRIX_TILES};
    job->parameters.x = touch_prepared(job->pass, prepared, false);
    job->parameters.x_stride = prepared->strides[2];
    const struct kernel_device *device = job->pass->listing->device;
    bool has_room = prepared->form == FORM_BYTES || device->shared_bytes >= LARGE_TILE_BYTES;
    /* By the whole weight and a full pass, so that a product has one pipeline. */
    uint64_t sums = count_sums(job, operand_dimension(job->product->weight, -2));
    uint64_t large_tiles = sums / LARGE_TILE * (job->pass->full_tokens / LARGE_TILE);
    bool is_large =
        has_room && large_tiles >= AMPLE_WORKGROUPS / 2 && device_subgroup_size(device) >= 8;
    uint32_t tile = is_large ? LARGE_TILE : SMALL_TILE;
    emit(job, (struct pipeline){.shader = shaders[prepared->form], .variant = tile}, tile, tile,
         two_words(prepared->strides[0], prepared->strides[1]));
}

/* `prepared` is null for the vector shader. */
static void list_parts(const struct pass *pass, const struct stage *stage,
                       const struct product *product, const struct prepared *prepared) {
    const tare_operand *weight = product->weight;
    for (uint32_t index = 0; index < count_parts(weight); index++) {
        struct part part = operand_part(weight, index);
        dimension rows =
            weight->part_rows ? fixed_dimension(part.rows) : operand_dimension(weight, -2);
        struct job job = {pass, stage, product, rows,
                          .parameters = {.weight = listing_read_part(pass->listing, weight, index),
                                         .weight_stride = operand_stride(weight, -2),
                                         .tokens = pass->token_extent,
                                         .rows = extent_of(rows),
                                         .depth = extent_of(operand_dimension(weight, -1))}};
        add_epilogue(&job, part.first_row);
        add_result(&job, part.first_row);
        if (prepared)
            emit_tiles(&job, prepared);
        else
            emit_vector(&job);
    }
}

static void list_stage(const struct pass *pass, const struct stage *stage) {
    struct prepared prepared = {.form = FORM_EXACT};
    for (uint32_t i = 0; i < stage->product_count; i++) {
        const struct product *product = &stage->products[i];
        uint32_t form = choose_form(pass->listing->device, product->weight);
        if (!has_few_tokens(stage) && form != prepared.form) {
            prepared = lay_out(pass, stage->x, form);
            prepare(pass, stage, &prepared);
        }
        list_parts(pass, stage, product, has_few_tokens(stage) ? NULL : &prepared);
    }
}

/* ---- Groups ---- */

/* log2 of the tokens in a pass, or 0 to take all at once. */
static uint32_t choose_pass_bits(const struct listing *listing, const struct stage *stage) {
    uint64_t limit = max_u64(listing->group.tile_rows, MIN_PASS_TOKENS);
    uint64_t tokens = operand_dimension(stage->x, -2).most;
    uint32_t bits = 63 - (uint32_t)__builtin_clzll(limit);
    bool can_count = tokens >> bits < SYMBOLIC >> PASS_NUMBER_SHIFT;
    return listing->group.tile_rows && tokens > limit && can_count ? bits : 0;
}

/* Finds a stage of one product that is the only reader of the first's only result. It must read
 * nothing else that the first writes, and write no state that the first might read. */
static bool find_second(const struct listing *listing, const struct stage *first,
                        struct stage *second) {
    uint32_t taken = first->node_count, start = listing->group.first + taken;
    const tare_operand *middle = first->products[0].result;
    if (first->product_count > 1 || middle->rank > 2 || taken == listing->available ||
        middle->last_use != start || listing->nodes[taken]->op != TARE_OP_MATMUL)
        return false;
    stage_find(second, listing->nodes + taken, start, listing->available - taken);
    return second->x == middle && !second->products[0].write &&
           is_outside(second->products[0].weight, listing->nodes, taken);
}

/* A sum may replace its addend, since the thread that writes an element is the one that reads it.
 * Other tokens still need weights, and the vector shader's other workgroups still need x. */
static const tare_operand *find_overwritten(const struct listing *listing,
                                            const struct stage *last) {
    const tare_operand *addend = last->products[0].addend;
    if (last->product_count > 1 || !addend || last->products[0].write ||
        (has_few_tokens(last) && addend == last->x))
        return NULL;
    for (uint32_t n = 0; n < listing->group.node_count; n++)
        if (listing->nodes[n]->op == TARE_OP_MATMUL && listing->nodes[n]->inputs[1] == addend)
            return NULL;
    return addend;
}

static void choose_tokens(struct pass *pass, dimension all, uint32_t bits, uint32_t number) {
    pass->tokens = all;
    if (bits) {
        pass->tokens.first = number << bits;
        pass->tokens.most = min_u64(all.most - pass->tokens.first, 1u << bits);
    }
    pass->token_extent = extent_of(pass->tokens);
    if (all.symbol != TARE_FIXED)
        pass->token_extent |= bits << PASS_BITS_SHIFT | number << PASS_NUMBER_SHIFT;
}

void list_product(struct listing *listing) {
    struct stage stages[2];
    stage_find(&stages[0], listing->nodes, listing->group.first, listing->available);
    if (stages[0].node_count == 0) {
        list_rows(listing);
        return;
    }
    struct pass pass = {.listing = listing};
    uint32_t bits = choose_pass_bits(listing, &stages[0]), stage_count = 1;
    listing->group.node_count = stages[0].node_count;
    if (bits && find_second(listing, &stages[0], &stages[1])) {
        listing->group.node_count += stages[stage_count++].node_count;
        pass.middle = stages[1].x;
        pass.middle_bytes = (uint64_t)pass.middle->strides[0] << bits;
    }
    listing->group.overwrites = find_overwritten(listing, &stages[stage_count - 1]);

    dimension all = operand_dimension(stages[0].x, -2);
    pass.full_tokens = bits ? 1u << bits : all.most;
    for (uint32_t number = 0; number < (bits ? divide_up(all.most, 1u << bits) : 1); number++) {
        choose_tokens(&pass, all, bits, number);
        for (uint32_t s = 0; s < stage_count; s++)
            list_stage(&pass, &stages[s]);
    }
}
