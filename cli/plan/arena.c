#include "cli/plan/arena.h"

#include "cli/output/escape.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Lengths are in the pictures' own units, which are pixels when the page is at its full width. */
enum {
    WIDTH = 900,
    LEFT = 64,
    TOP = 8,
    AXIS_HEIGHT = 24,
    WHOLE_HEIGHT = 84,
    CLOSE_HEIGHT = 250,
    CLOSE_RIGHT = 580,
    STACK_LEFT = 600,
    STACK_WIDTH = 20,
    LABEL_LEFT = 644,
    LABEL_CHARACTERS = 32,
    LINE_HEIGHT = 19,
    CHARACTER_WIDTH = 6, /* at most, on average, inside a block */
    CLOSE_STEPS = 14,
    MAX_LABELS = CLOSE_HEIGHT / LINE_HEIGHT
};

struct picture {
    FILE *page;
    const tare_plan *plan;
    uint64_t arena_bytes;
    uint32_t peak_step;
    uint32_t first_step, end_step;
    double right, height;
};

static bool is_live(const tare_block *block, uint32_t step) {
    return block->first_step <= step && step <= block->last_step;
}

/* Finds the first step at which most bytes are live. */
static tare_status find_peak(const tare_plan *plan, uint32_t *peak_step, tare_error *error) {
    uint32_t step_count = tare_plan_describe(plan)->step_count;
    uint64_t *changes = calloc((size_t)step_count + 1, sizeof *changes);
    if (!changes)
        return fail_memory(error, "drawing the arena");
    const tare_block *block;
    for (uint32_t i = 0; (block = tare_plan_block(plan, i)); i++) {
        changes[min_u64(block->first_step, step_count)] += block->bytes;
        changes[min_u64(block->last_step + UINT64_C(1), step_count)] -= block->bytes;
    }
    uint64_t live = 0, most = 0;
    for (uint32_t step = 0; step < step_count; step++) {
        live += changes[step];
        if (live > most)
            *peak_step = step;
        most = max_u64(most, live);
    }
    free(changes);
    return TARE_OK;
}

static double x_of(const struct picture *picture, double step) {
    double share = (step - picture->first_step) / (picture->end_step - picture->first_step);
    return LEFT + fmin(fmax(share, 0), 1) * (picture->right - LEFT);
}

static double y_of(const struct picture *picture, uint64_t offset) {
    return TOP + picture->height * (1 - (double)offset / (double)picture->arena_bytes);
}

static void draw_axes(const struct picture *picture, int offset_ticks) {
    FILE *page = picture->page;
    fprintf(page, "<rect class=ground x=%d y=%d width=%.1f height=%.1f />\n", LEFT, TOP,
            picture->right - LEFT, picture->height);
    for (int tick = 0; tick <= offset_ticks; tick++) {
        uint64_t offset = picture->arena_bytes * tick / offset_ticks;
        fprintf(page, "<text class='axis end' x=%d y=%.1f>%s</text>\n", LEFT - 6,
                y_of(picture, offset) + 4, offset ? size_text(offset).text : "0");
    }
    uint64_t stride = 1;
    for (int i = 0; picture->end_step - picture->first_step > CLOSE_STEPS * stride; i++)
        stride = i % 3 == 1 ? stride * 5 / 2 : stride * 2;
    double y = TOP + picture->height + 19;
    fprintf(page, "<text class='axis end' x=%d y=%.1f>step</text>\n", LEFT - 14, y);
    for (uint64_t step = round_up(picture->first_step, stride); step < picture->end_step;
         step += stride)
        fprintf(page, "<text class='axis middle' x=%.1f y=%.1f>%" PRIu64 "</text>\n",
                x_of(picture, (double)step + 0.5), y, step);
}

static void draw_rectangle(const struct picture *picture, const tare_block *block, double x,
                           double width, bool pale) {
    FILE *page = picture->page;
    double y = y_of(picture, block->offset + block->bytes);
    fprintf(page, "<rect class='%s%s' x=%.2f y=%.2f width=%.2f height=%.2f><title>",
            block->is_workspace ? "workspace" : "activations", pale ? " pale" : "", x, y, width,
            y_of(picture, block->offset) - y);
    escape_string(page, ESCAPE_HTML, block->name);
    fprintf(page, "\n%s at offset %" PRIu64 ", steps %" PRIu32 " to %" PRIu32 "</title></rect>\n",
            size_text(block->bytes).text, block->offset, block->first_step, block->last_step);
}

static void draw_block(const struct picture *picture, const tare_block *block, bool close) {
    double x = x_of(picture, block->first_step), width = x_of(picture, block->last_step + 1.0) - x;
    double top = y_of(picture, block->offset + block->bytes), bottom = y_of(picture, block->offset);
    bool at_peak = is_live(block, picture->peak_step);
    draw_rectangle(picture, block, x, width, close && !at_peak);
    if (close && at_peak)
        draw_rectangle(picture, block, STACK_LEFT, STACK_WIDTH, false);
    if (close && !block->is_workspace && bottom - top >= 13 &&
        (double)(strlen(block->name) * CHARACTER_WIDTH) <= width) {
        fprintf(picture->page, "<text class='inside%s' x=%.1f y=%.1f>", at_peak ? " peak" : "",
                x + width / 2, (top + bottom) / 2 + 3.5);
        escape_string(picture->page, ESCAPE_HTML, block->name);
        fputs("</text>\n", picture->page);
    }
}

static void begin_picture(const struct picture *picture, bool close) {
    fprintf(picture->page, "<svg class=%s viewBox='0 0 %d %.0f'>\n", close ? "close" : "whole",
            WIDTH, TOP + picture->height + AXIS_HEIGHT);
    draw_axes(picture, close ? 4 : 1);
    const tare_block *block;
    for (uint32_t i = 0; (block = tare_plan_block(picture->plan, i)); i++)
        if (block->last_step >= picture->first_step && block->first_step < picture->end_step)
            draw_block(picture, block, close);
}

/* Brackets some steps from above and below, which leaves their blocks uncovered. */
static void draw_brackets(const struct picture *picture, uint32_t first_step, uint32_t end_step) {
    double left = x_of(picture, first_step), right = x_of(picture, end_step);
    fprintf(picture->page, "<path class=bracket d='M%.1f %dv-4H%.1fv4M%.1f %.1fv4H%.1fv-4' />\n",
            left, TOP - 1, right, left, TOP + picture->height + 1, right);
}

static int compare_offsets(const void *a, const void *b) {
    uint64_t x = ((const tare_block *)a)->offset, y = ((const tare_block *)b)->offset;
    return (x < y) - (x > y);
}

/* Finds the largest blocks at the peak, from the top of the arena down. */
static int choose_labels(const struct picture *picture, tare_block *labels) {
    int count = 0;
    const tare_block *block;
    for (uint32_t i = 0; (block = tare_plan_block(picture->plan, i)); i++) {
        if (!is_live(block, picture->peak_step) || !block->bytes)
            continue;
        int smallest = 0;
        for (int j = 1; j < count; j++)
            smallest = labels[j].bytes < labels[smallest].bytes ? j : smallest;
        if (count < MAX_LABELS)
            labels[count++] = *block;
        else if (block->bytes > labels[smallest].bytes)
            labels[smallest] = *block;
    }
    qsort(labels, count, sizeof *labels, compare_offsets);
    return count;
}

/* Keeps the end of a name that is too long, since that is where names differ. */
static void write_label(FILE *page, const tare_block *block) {
    const char *name = block->name, *kind = block->is_workspace ? " (workspace)" : "";
    size_t bytes = strlen(name), max_bytes = LABEL_CHARACTERS - strlen(kind);
    if (bytes > max_bytes) {
        name += bytes - max_bytes + 1;
        while ((*name & 0xC0) == 0x80)
            name++;
        fputs("…", page);
    }
    escape_string(page, ESCAPE_HTML, name);
    fprintf(page, "<tspan class=axis>%s</tspan>", kind);
}

static void draw_labels(const struct picture *picture) {
    tare_block labels[MAX_LABELS];
    int count = choose_labels(picture, labels);
    double highest = TOP + 4;
    for (int i = 0; i < count; i++) {
        const tare_block *block = &labels[i];
        /* Each label is as near its block as it can be, and leaves room for those below. */
        double middle = y_of(picture, block->offset + block->bytes / 2);
        double y =
            fmin(fmax(middle, highest), TOP + picture->height - (count - 1 - i) * LINE_HEIGHT);
        highest = y + LINE_HEIGHT;
        fprintf(picture->page,
                "<path class=leader d='M%d %.1fh4L%d %.1fh4' />"
                "<text class='axis end' x=%d y=%.1f>%s</text><text x=%d y=%.1f>",
                STACK_LEFT + STACK_WIDTH, middle, LABEL_LEFT - 8, y, WIDTH, y + 4,
                size_text(block->bytes).text, LABEL_LEFT, y + 4);
        write_label(picture->page, block);
        fputs("</text>\n", picture->page);
    }
}

tare_status arena_draw(FILE *page, const tare_plan *plan, tare_error *error) {
    const tare_plan_info *info = tare_plan_describe(plan);
    if (!info->arena_bytes || !info->step_count)
        return TARE_OK;
    struct picture whole = {page,
                            plan,
                            info->arena_bytes,
                            .end_step = info->step_count,
                            .right = WIDTH - 1,
                            .height = WHOLE_HEIGHT};
    tare_status status = find_peak(plan, &whole.peak_step, error);
    if (status != TARE_OK)
        return status;
    struct picture close = whole;
    close.end_step =
        min_u64(max_u64(whole.peak_step + CLOSE_STEPS / 2, CLOSE_STEPS), info->step_count);
    close.first_step = close.end_step - min_u64(close.end_step, CLOSE_STEPS);
    close.right = CLOSE_RIGHT;
    close.height = CLOSE_HEIGHT;

    begin_picture(&whole, false);
    draw_brackets(&whole, close.first_step, close.end_step);
    fprintf(page,
            "</svg>\n<h3>Around the peak<small>with what is live at step %" PRIu32
            "</small></h3>\n",
            whole.peak_step);
    begin_picture(&close, true);
    draw_brackets(&close, close.peak_step, close.peak_step + 1);
    draw_labels(&close);
    fputs("</svg>\n", page);
    return TARE_OK;
}
