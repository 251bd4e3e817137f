#include "models/tokenizer/steps.h"

#include "support/error.h"
#include "support/numbers.h"

/* NFKC, BERT's normaliser and Metaspace together come to 135, though only on paper. */
enum { MAX_GROWTH = 300 };

void steps_free(struct steps *steps) {
    for (uint32_t i = 0; i < steps->count; i++) {
        pattern_free(steps->list[i].pattern);
        memory_free(steps->list[i].charmap);
    }
}

/* The figures for the normal forms are those of Unicode's annex 15. */
static uint64_t growth_of(const struct step *step) {
    switch (step->kind) {
    case STEP_NORMALIZE:
        return step->form == FORM_NFC || step->form == FORM_NFD ? 3 : 11;
    case STEP_CHARMAP:
        return charmap_growth(step->charmap);
    case STEP_REPLACE:
    case STEP_SQUEEZE:
        return max_u64(divide_up(strlen(step->to), strlen(step->from)), 1);
    case STEP_MAP:
        return step->maps & (MAP_SPACE_CHINESE | MAP_LOWER) ? 2 : 1;
    default:
        return 1;
    }
}

/* Whether the same replacement came before, and nothing since can have brought its text back. */
static bool is_idle(const struct step *first, const struct step *step) {
    for (const struct step *earlier = step; step->kind == STEP_REPLACE && earlier > first;) {
        earlier--;
        if (earlier->kind == STEP_NORMALIZE || earlier->kind == STEP_CHARMAP ||
            earlier->kind == STEP_MAP || strpbrk(earlier->to, step->from))
            return false;
        if (earlier->kind == STEP_REPLACE)
            return strcmp(earlier->from, step->from) == 0 && strcmp(earlier->to, step->to) == 0;
    }
    return false;
}

/* All figures are for each byte of the text. Of several normal forms only the largest counts,
 * unless a step between them writes text of the file's choosing, which may expand afresh. */
static uint64_t growth_through(const struct step *first, uint32_t count) {
    uint64_t bytes = 1, parts = 1, counted_form = 1;
    for (const struct step *step = first; step < first + count; step++) {
        if (step->kind == STEP_SPLIT || step->kind == STEP_WORDS) {
            parts = bytes;
        } else if (step->kind == STEP_PREFIX) {
            bytes += parts * strlen(step->to);
        } else if (step->kind == STEP_NORMALIZE) {
            bytes /= counted_form;
            counted_form = max_u64(counted_form, growth_of(step));
            bytes *= counted_form;
        } else if (!is_idle(first, step)) {
            bytes *= growth_of(step);
        }
        if (*step->to || step->charmap)
            counted_form = 1;
    }
    return bytes;
}

uint64_t steps_growth(const struct steps *steps) {
    return growth_through(steps->list, steps->count);
}

static tare_status add(struct steps *steps, const struct step *step, tare_error *error) {
    if (steps->count == MAX_STEPS)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has more steps of normalising and splitting than the limit of %d", MAX_STEPS);
    steps->list[steps->count] = *step;
    if (growth_through(steps->list, steps->count + 1) > MAX_GROWTH)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "its steps may lengthen a text beyond the limit of %d times", MAX_GROWTH);
    steps->count++;
    return TARE_OK;
}

static tare_status copy_text(char copy[MAX_STEP_TEXT_BYTES + 1], struct text text,
                             tare_error *error) {
    if (text.bytes > MAX_STEP_TEXT_BYTES || text_valid_bytes(text) < text.bytes ||
        memchr(text.start, 0, text.bytes))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "a normaliser has '%.*s', which is not plain text of at most %d bytes",
                    QUOTED(text), MAX_STEP_TEXT_BYTES);
    memcpy(copy, text.start, text.bytes);
    return TARE_OK;
}

tare_status steps_add_form(struct steps *steps, enum normal_form form, tare_error *error) {
    return add(steps, &(struct step){.kind = STEP_NORMALIZE, .form = form}, error);
}

tare_status steps_add_replace(struct steps *steps, struct text from, struct text to,
                              tare_error *error) {
    if (from.bytes == 0)
        return fail(error, TARE_ERROR_FORMAT, "a normaliser replaces the empty text");
    struct step step = {.kind = STEP_REPLACE};
    tare_status status = copy_text(step.from, from, error);
    if (!status)
        status = copy_text(step.to, to, error);
    return status ? status : add(steps, &step, error);
}

tare_status steps_add_squeeze(struct steps *steps, struct text to, tare_error *error) {
    struct step step = {.kind = STEP_SQUEEZE, .from = "  "};
    tare_status status = copy_text(step.to, to, error);
    return status ? status : add(steps, &step, error);
}

tare_status steps_add_strip(struct steps *steps, bool left, bool right, tare_error *error) {
    return add(steps,
               &(struct step){.kind = STEP_STRIP, .strips_left = left, .strips_right = right},
               error);
}

tare_status steps_add_charmap(struct steps *steps, struct text base64, tare_error *error) {
    struct step step = {.kind = STEP_CHARMAP};
    tare_status status = charmap_create(steps->allocator, base64, &step.charmap, error);
    if (!status && (status = add(steps, &step, error)))
        memory_free(step.charmap);
    return status;
}

tare_status steps_add_prefix(struct steps *steps, struct text prefix, enum prefix_rule rule,
                             tare_error *error) {
    struct step step = {.kind = STEP_PREFIX, .prefix_rule = rule};
    tare_status status = copy_text(step.to, prefix, error);
    return status ? status : add(steps, &step, error);
}

tare_status steps_add_map(struct steps *steps, uint32_t maps, tare_error *error) {
    return add(steps, &(struct step){.kind = STEP_MAP, .maps = maps}, error);
}

tare_status steps_add_words(struct steps *steps, tare_error *error) {
    return add(steps, &(struct step){.kind = STEP_WORDS}, error);
}

tare_status steps_add_split(struct steps *steps, const struct split *split, tare_error *error) {
    struct step step = {
        .kind = STEP_SPLIT, .split_rule = split->rule, .is_inverted = split->is_inverted};
    tare_status status = add(steps, &step, error);
    return status ? status
                  : pattern_compile(steps->allocator, split->pattern, split->flags,
                                    &steps->list[steps->count - 1].pattern, error);
}

static bool append_replaced(struct text_buffer *buffer, struct text text, const struct step *step) {
    struct text from = text_of(step->from), to = text_of(step->to);
    for (const char *found; (found = memmem(text.start, text.bytes, from.start, from.bytes));) {
        size_t offset = (size_t)(found - text.start);
        if (!text_append(buffer, text_part(text, 0, offset)) || !text_append(buffer, to))
            return false;
        offset += from.bytes;
        while (step->kind == STEP_SQUEEZE && offset < text.bytes && text.start[offset] == ' ')
            offset++;
        text = text_part(text, offset, text.bytes);
    }
    return text_append(buffer, text);
}

static bool takes_prefix(const struct step *step, enum onset onset, struct text text) {
    if (onset == ONSET_JOINED ||
        (onset == ONSET_LATER && step->prefix_rule == PREFIX_IF_MISSING_AT_START))
        return false;
    return step->prefix_rule == PREFIX_ALWAYS || !text_starts_with(text, text_of(step->to));
}

bool step_rewrite(const struct step *step, enum onset onset, struct text_buffer *buffer,
                  struct text *text) {
    struct text to = text_of(step->to);
    if (step->kind == STEP_PREFIX && !takes_prefix(step, onset, *text))
        return true;
    if (step->kind == STEP_STRIP) {
        size_t begin = step->strips_left ? text_space_end(*text, 0) : 0;
        size_t end = step->strips_right ? text_space_begin(*text, begin, text->bytes) : text->bytes;
        *text = text_part(*text, begin, end);
        return true;
    }
    buffer->bytes = 0;
    if (!memory_reserve(buffer->allocator, &buffer->start, text->bytes + to.bytes, 1))
        return false;
    bool ok;
    if (step->kind == STEP_NORMALIZE)
        ok = text_append_normalized(buffer, *text, step->form);
    else if (step->kind == STEP_MAP)
        ok = text_append_mapped(buffer, *text, step->maps);
    else if (step->kind == STEP_CHARMAP)
        ok = charmap_append(step->charmap, buffer, *text);
    else if (step->kind == STEP_REPLACE || step->kind == STEP_SQUEEZE)
        ok = append_replaced(buffer, *text, step);
    else
        ok = text_append(buffer, to) && text_append(buffer, *text);
    *text = (struct text){buffer->start, buffer->bytes};
    return ok;
}

bool steps_normalize(const struct steps *steps, enum onset onset,
                     struct text_buffer buffers[MAX_STEPS], struct text *text) {
    for (uint32_t i = 0; i < steps->normalizer_count && text->bytes > 0; i++)
        if (!step_rewrite(&steps->list[i], onset, &buffers[i], text))
            return false;
    return true;
}

void steps_start_buffers(struct text_buffer buffers[MAX_STEPS], const tare_allocator *allocator) {
    for (uint32_t i = 0; i < MAX_STEPS; i++)
        buffers[i] = (struct text_buffer){.allocator = allocator};
}

void steps_free_buffers(struct text_buffer buffers[MAX_STEPS]) {
    for (uint32_t i = 0; i < MAX_STEPS; i++)
        memory_free(buffers[i].start);
}

bool steps_add_leading_space(const struct steps *steps) {
    for (const struct step *step = steps->list; step < steps->list + steps->count; step++)
        if (step->kind == STEP_PREFIX &&
            (strcmp(step->to, " ") == 0 || strcmp(step->to, METASPACE) == 0))
            return true;
    return false;
}
