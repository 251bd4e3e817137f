#include "models/tokenizer/unigram.h"

/* How far an unknown character scores below every piece, as SentencePiece has it. */
static const double UNKNOWN_PENALTY = 10;

/* The best way to cut the word up to some offset, known by its last piece. */
struct path {
    double score;
    uint32_t last_bytes; /* 0 while there is none */
    tare_token last_token;
};

/* Of equals, the one whose last piece is the longest stays. */
static void extend(struct path *from, size_t bytes, tare_token token, double score) {
    if (!from[bytes].last_bytes || from->score + score > from[bytes].score)
        from[bytes] = (struct path){from->score + score, (uint32_t)bytes, token};
}

/* Extends a path by each piece that `rest` begins with. */
static void extend_by_pieces(const struct unigram *unigram, const struct bpe *bpe,
                             struct path *from, struct text rest, struct effort *effort) {
    size_t most = bpe->vocabulary.max_bytes_from[(uint8_t)*rest.start];
    for (size_t end = text_next(rest, 0), first = end;; end = text_next(rest, end)) {
        tare_token token = vocabulary_find_normal(&bpe->vocabulary, text_part(rest, 0, end));
        if (token != TARE_NO_TOKEN)
            extend(from, end, token, unigram->scores[token]);
        else if (end == first)
            extend(from, end, bpe->unknown, unigram->lowest_score - UNKNOWN_PENALTY);
        if (!effort_spend_hashing(effort, end) || end == rest.bytes || end >= most ||
            !bpe_may_join(bpe, rest.start[end - 1], rest.start[end]))
            return;
    }
}

static void reverse(tare_token *tokens, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        tare_token token = tokens[i];
        tokens[i] = tokens[count - 1 - i];
        tokens[count - 1 - i] = token;
    }
}

bool unigram_append_word(const struct unigram *unigram, struct bpe_encoder *encoder,
                         struct text word, struct effort *effort) {
    if (!bpe_restore_spaces(encoder, &word) ||
        !memory_reserve(encoder->allocator, &encoder->workspace, word.bytes + 1,
                        sizeof(struct path)))
        return false;
    struct path *paths = memset(encoder->workspace, 0, (word.bytes + 1) * sizeof *paths);
    for (size_t begin = 0; begin < word.bytes; begin = text_next(word, begin))
        extend_by_pieces(unigram, encoder->bpe, paths + begin, text_part(word, begin, word.bytes),
                         effort);

    size_t first = encoder->token_count;
    tare_token following = TARE_NO_TOKEN;
    for (size_t end = word.bytes; end > 0; end -= paths[end].last_bytes) {
        tare_token token = paths[end].last_token;
        if ((token != encoder->bpe->unknown || token != following) &&
            !bpe_append_token(encoder, token))
            return false;
        following = token;
    }
    reverse(encoder->tokens + first, encoder->token_count - first);
    return true;
}
