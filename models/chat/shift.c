#include "models/chat/shift.h"

#include "models/tokenizer/tokenizer.h"

bool load_fits(struct load load, struct load limit) {
    return load.tokens <= limit.tokens && load.bytes <= limit.bytes &&
           load.messages <= limit.messages;
}

tare_status prompt_whole(const tare_chat_format *format, const tare_message *messages,
                         uint32_t count, struct prompt *prompt, tare_error *error) {
    *prompt = (struct prompt){.load.messages = count};
    for (uint32_t i = 0; i < count; i++)
        prompt->load.bytes += messages[i].text_bytes + 1;
    return tare_chat_format_encode(format, messages, count, TARE_FORMAT_BEGIN_REPLY,
                                   &prompt->tokens, &prompt->load.tokens, error);
}

struct conversation {
    const tare_chat_format *format;
    const tare_message *messages;
    uint32_t count;
    uint32_t system_count;
};

/* With the system's messages, and those from `first` on. */
static tare_status prompt_from(const struct conversation *all, uint32_t first,
                               struct prompt *prompt, tare_error *error) {
    *prompt = (struct prompt){0};
    uint32_t count = all->system_count + all->count - first;
    tare_message *kept =
        memory_allocate(tokenizer_allocator(all->format->tokenizer), count, sizeof *kept);
    if (!kept)
        return fail_memory(error, "shifting a chat");
    for (uint32_t i = 0; i < count; i++)
        kept[i] = all->messages[i < all->system_count ? i : i + first - all->system_count];
    tare_status status = prompt_whole(all->format, kept, count, prompt, error);
    memory_free(kept);
    prompt->dropped_begin = all->system_count;
    prompt->dropped_end = first;
    return status;
}

/* The first message of the turn that has the one at `index`. */
static uint32_t turn_of(const struct conversation *all, uint32_t index) {
    while (index > all->system_count && all->messages[index].role != TARE_ROLE_USER)
        index--;
    return index;
}

static uint64_t halfway(uint64_t least, uint64_t limit) {
    return limit < least ? limit : least + (limit - least) / 2;
}

tare_status prompt_shifted(const tare_chat_format *format, const tare_message *messages,
                           uint32_t count, struct load limit, struct prompt *prompt,
                           tare_error *error) {
    struct conversation all = {format, messages, count, 0};
    while (all.system_count + 1 < count && messages[all.system_count].role == TARE_ROLE_SYSTEM)
        all.system_count++;
    tare_status status = prompt_from(&all, turn_of(&all, count - 1), prompt, error);
    struct load target = {halfway(prompt->load.tokens, limit.tokens),
                          halfway(prompt->load.bytes, limit.bytes),
                          halfway(prompt->load.messages, limit.messages)};
    /* Only the template knows what a turn costs, so bisect. No turn that begins before `low` fits.
     */
    for (uint32_t low = all.system_count; !status && low < prompt->dropped_end;) {
        uint32_t middle = low + (prompt->dropped_end - low) / 2;
        struct prompt trial;
        status = prompt_from(&all, turn_of(&all, middle), &trial, error);
        if (!status && load_fits(trial.load, target)) {
            memory_free(prompt->tokens);
            *prompt = trial;
        } else {
            memory_free(trial.tokens);
            low = middle + 1;
        }
    }
    if (status) {
        memory_free(prompt->tokens);
        prompt->tokens = NULL;
    }
    return status;
}
