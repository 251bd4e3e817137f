#include "plugins/cpu/product/units.h"

#include "support/numbers.h"

enum {
    UNITS_PER_WORKER = 8,
    MIN_PART_TOKENS = 48, /* below this, unpacking the weights once more costs over 5% */
    PART_MULTIPLE = 12,   /* of every kernel's tile */
    MIN_TASK_PRODUCTS = 1 << 16,
    /* Weights times tokens in an item of streams, which lose the time of 20 KB when they start
     * anew. Among more workers each gets less bandwidth, and one is likelier to be late. */
    ITEM_BYTES_OF_ALL = 384 << 10,
    MIN_ITEM_BYTES = 32 << 10
};

static void cut_strips(struct units *units, int64_t columns) {
    units->strip_columns = columns;
    for (int i = 0; i < MAX_RESULTS; i++) {
        units->result_strips[i] = divide_up(units->sizes.widths[i], columns);
        units->strips += units->result_strips[i];
    }
}

/* A strip is a row for each stream. */
static void cut_streams(struct units *units) {
    units->part_tokens = units->sizes.segment_tokens;
    cut_strips(units, stream_count(units->sizes.kernels, units->part_tokens));
    units->most_joined = STREAM_ROWS / units->strip_columns;
}

/* Splits the tokens only if every worker would not otherwise get several units. Strips are half a
 * panel, which evens out the end; where a claim has two, they run as a whole one. */
static void cut_panels(struct units *units) {
    const struct stage_sizes *sizes = &units->sizes;
    int64_t wanted = sizes->workers > 1 ? UNITS_PER_WORKER * sizes->workers : 1;
    cut_strips(units, sizes->takes_chunks ? CHUNK : PANEL_ROWS / 2);
    int64_t parts = min_i64(divide_up(wanted, max_i64(sizes->segments * units->strips, 1)),
                            divide_up(sizes->segment_tokens, MIN_PART_TOKENS));
    units->part_tokens = min_i64(round_up(divide_up(sizes->segment_tokens, parts), PART_MULTIPLE),
                                 sizes->most_tokens);
    units->most_joined = sizes->takes_chunks ? 1 : 2;
}

/* Every task starts with as many items as any other, or in panels with at most one more. */
static void deal_units(struct units *units, struct share *shares) {
    const struct weight_kernels *kernels = units->sizes.kernels;
    int64_t products = max_i64(units->strip_columns * units->part_tokens * units->sizes.depth, 1);
    int64_t item_units = divide_up(MIN_TASK_PRODUCTS, products);
    int64_t tasks = min_i64(divide_up(units->count, item_units), units->sizes.workers);
    if (units->sizes.is_streamed) {
        int64_t bytes = max_i64(ITEM_BYTES_OF_ALL / units->sizes.workers, MIN_ITEM_BYTES);
        item_units = divide_up(bytes / kernels->block_bytes * kernels->block_values, products);
    }
    units->items = min_i64(units->count / item_units, INT32_MAX);
    if (units->sizes.is_streamed || units->items < tasks)
        units->items = tasks * max_i64(units->items / tasks, 1);
    units->shares = (struct shares){shares, tasks, divide_up(units->most_joined, item_units)};
    shares_deal(&units->shares, units->items);
}

void units_cut(struct units *units, const struct stage_sizes *sizes, struct share *shares) {
    *units = (struct units){.sizes = *sizes};
    if (sizes->is_streamed)
        cut_streams(units);
    else
        cut_panels(units);
    units->parts = divide_up(sizes->segment_tokens, units->part_tokens);
    units->count = sizes->segments * units->parts * units->strips;
    if (units->count > 0)
        deal_units(units, shares);
}

static int64_t first_unit(const struct units *units, int64_t item) {
    return item * (units->count / units->items) +
           item * (units->count % units->items) / units->items;
}

bool units_next(const struct units *units, struct cursor *cursor, struct patch *patch) {
    if (cursor->unit == cursor->end) {
        struct claim claim = shares_claim(&units->shares, cursor->task);
        if (claim.count == 0)
            return false;
        cursor->unit = first_unit(units, claim.first);
        cursor->end = first_unit(units, claim.first + claim.count);
    }
    const struct stage_sizes *sizes = &units->sizes;
    int64_t strip = cursor->unit % units->strips, part = cursor->unit / units->strips;
    int64_t token = part % units->parts * units->part_tokens;
    int result = 0;
    for (; strip >= units->result_strips[result]; result++)
        strip -= units->result_strips[result];
    int64_t count = min_i64(min_i64(cursor->end - cursor->unit, units->most_joined),
                            units->result_strips[result] - strip);
    int64_t column = strip * units->strip_columns;
    *patch = (struct patch){result, column,
                            min_i64(count * units->strip_columns, sizes->widths[result] - column),
                            part / units->parts * sizes->segment_tokens + token,
                            min_i64(units->part_tokens, sizes->segment_tokens - token)};
    cursor->unit += count;
    return true;
}
