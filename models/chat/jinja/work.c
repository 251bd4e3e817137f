#include "models/chat/jinja/work.h"

#include "support/numbers.h"

#include <inttypes.h>

void work_fail(struct work *work, tare_status status, const char *format, ...) {
    if (work->status)
        return;
    work->status = status;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(work->error, status, format, arguments);
    va_end(arguments);
    if (work->line)
        error_prefix(work->error, "the chat template, line %u", work->line);
    else
        error_prefix(work->error, "the chat template's variables");
}

void work_lacks(struct work *work, const char *what, struct text name) {
    work_fail(work, TARE_ERROR_UNSUPPORTED, "tare does not support %s '%.*s'", what, QUOTED(name));
}

bool work_spend(struct work *work, uint64_t steps) {
    work->steps = saturating_add(work->steps, steps);
    if (work->steps > work->max_steps)
        work_fail(work, TARE_ERROR_FORMAT, "takes more than the limit of %" PRIu64 " steps",
                  work->max_steps);
    return !work->status;
}

void *work_allocate(struct work *work, uint64_t count, uint64_t item_bytes) {
    uint64_t bytes = saturating_multiply(count, item_bytes);
    if (saturating_add(work->region.total_bytes, bytes) > work->max_bytes)
        work_fail(work, TARE_ERROR_FORMAT, "takes more than the limit of %s of memory",
                  size_text(work->max_bytes).text);
    if (work->status)
        return NULL;
    void *memory = region_allocate(&work->region, bytes, 1);
    if (!memory)
        work->status = fail_memory(work->error, "working on a chat template");
    return memory;
}

bool work_enter(struct work *work) {
    if (work->depth == MAX_DEPTH)
        work_fail(work, TARE_ERROR_FORMAT, "nests deeper than the limit of %d", MAX_DEPTH);
    if (!work_spend(work, 1))
        return false;
    work->depth++;
    return true;
}

size_t blank_end(struct text text, size_t offset) {
    while (offset < text.bytes && is_blank(text_character_at(text, offset)))
        offset = text_next(text, offset);
    return offset;
}

size_t blank_tail(struct text text) {
    size_t end = text.bytes;
    while (end && is_blank(text_character_before(text, end)))
        while (is_continuation(text.start[--end]))
            continue;
    return end;
}
