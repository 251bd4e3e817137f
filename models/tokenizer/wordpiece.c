#include "models/tokenizer/wordpiece.h"

#include "support/numbers.h"

tare_status wordpiece_add_normalizer(struct steps *steps, struct bert_normalizer normalizer,
                                     tare_error *error) {
    uint32_t maps =
        (normalizer.cleans ? MAP_CLEAN : 0) | (normalizer.spaces_chinese ? MAP_SPACE_CHINESE : 0);
    tare_status status = TARE_OK;
    if (normalizer.strips_accents) {
        status = steps_add_map(steps, maps, error);
        if (!status)
            status = steps_add_form(steps, FORM_NFD, error);
        maps = MAP_DROP_MARKS;
    }
    return status ? status
                  : steps_add_map(steps, maps | (normalizer.lowers ? MAP_LOWER : 0), error);
}

tare_status wordpiece_add_steps(struct steps *steps, struct bert_normalizer normalizer,
                                tare_error *error) {
    tare_status status = wordpiece_add_normalizer(steps, normalizer, error);
    steps->normalizer_count = steps->count;
    return status ? status : steps_add_words(steps, error);
}

static bool is_too_long(struct text word, uint64_t max_characters) {
    if (word.bytes <= max_characters)
        return false;
    uint64_t count = 0;
    for (size_t i = 0; i < word.bytes && count <= max_characters; i++)
        count += !is_continuation(word.start[i]);
    return count > max_characters;
}

/* The longest piece that `text` begins with. */
static tare_token find_longest(const struct vocabulary *vocabulary, struct text text,
                               struct effort *effort) {
    size_t most = vocabulary->max_bytes_from[(uint8_t)*text.start];
    for (size_t end = min_u64(text.bytes, most); end > 0 && effort_spend_hashing(effort, end);
         end--) {
        if (end < text.bytes && is_continuation(text.start[end]))
            continue;
        tare_token token = vocabulary_find_normal(vocabulary, text_part(text, 0, end));
        if (token != TARE_NO_TOKEN)
            return token;
    }
    return TARE_NO_TOKEN;
}

bool wordpiece_append_word(struct bpe_encoder *encoder, struct text word, uint64_t max_characters,
                           struct effort *effort) {
    const struct vocabulary *vocabulary = &encoder->bpe->vocabulary;
    if (is_too_long(word, max_characters))
        return bpe_append_token(encoder, encoder->bpe->unknown);
    if (!memory_reserve(encoder->allocator, &encoder->word, word.bytes + 1, 1))
        return false;
    encoder->word[0] = ' ';
    memcpy(encoder->word + 1, word.start, word.bytes);

    size_t first = encoder->token_count;
    for (struct text rest = {encoder->word, word.bytes + 1}; rest.bytes > 0;) {
        tare_token token = find_longest(vocabulary, rest, effort);
        if (token == TARE_NO_TOKEN) {
            encoder->token_count = first;
            return bpe_append_token(encoder, encoder->bpe->unknown);
        }
        if (!bpe_append_token(encoder, token))
            return false;
        rest = text_part(rest, vocabulary->pieces[token].bytes, rest.bytes);
    }
    return true;
}
