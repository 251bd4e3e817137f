#include "models/tokenizer/bpe.h"

#include "support/numbers.h"

#define NO_PAIR UINT64_MAX

enum { MAX_CACHED_WORDS = 1 << 14, TEXT_BYTES_PER_CACHED_WORD = 32 };

/* Most words of a long text have been seen before. One of these fills a cache line. */
struct cached_word {
    uint8_t bytes;
    uint8_t token_count;
    char text[22];
    tare_token tokens[10];
};

/* Each symbol is known by the offset of its first byte. */
struct link {
    uint32_t previous;
    uint32_t next;
};

/* `tree` is a tournament. Leaf `bytes + i` holds the rank of symbol i with its successor, above i;
 * every other node holds the lesser of its two children. So node 1 is the pair to join next. */
struct merging {
    const struct bpe *bpe;
    struct text word;
    uint64_t *tree;
    struct link *links;
};

static inline size_t unit_end(const struct bpe *bpe, struct text word, size_t offset) {
    return bpe->vocabulary.spelling == SPELLING_BYTES ? offset + 1 : text_next(word, offset);
}

/* ---- Merging ---- */

static inline uint64_t rank_pair(const struct merging *merging, uint32_t left) {
    const struct bpe *bpe = merging->bpe;
    uint32_t right = merging->links[left].next;
    if (right == merging->word.bytes)
        return NO_PAIR;
    tare_token token = vocabulary_find_normal(
        &bpe->vocabulary, text_part(merging->word, left, merging->links[right].next));
    if (token == TARE_NO_TOKEN)
        return NO_PAIR;
    uint32_t rank = bpe->vocabulary.pieces[token].rank;
    if (!bpe->has_scores) {
        while (rank && bpe->merges[rank].left_bytes != right - left)
            rank = bpe->merges[rank].next;
        if (!rank)
            return NO_PAIR;
    }
    return (uint64_t)rank << 32 | left;
}

static inline void set_pair(const struct merging *merging, uint32_t left, uint64_t pair) {
    uint64_t *tree = merging->tree;
    size_t node = merging->word.bytes + left;
    tree[node] = pair;
    for (; node > 1; node /= 2) {
        pair = min_u64(pair, tree[node ^ 1]);
        tree[node / 2] = pair;
    }
}

static void merge(const struct merging *merging) {
    uint32_t bytes = (uint32_t)merging->word.bytes;
    uint64_t *tree = merging->tree;
    struct link *links = merging->links;
    for (uint32_t i = 0, previous = 0; i < bytes; previous = i, i = links[i].next)
        links[i] = (struct link){previous, (uint32_t)unit_end(merging->bpe, merging->word, i)};
    memset(tree + bytes, 0xFF, bytes * sizeof *tree);
    for (uint32_t i = 0; i < bytes; i = links[i].next)
        tree[bytes + i] = rank_pair(merging, i);
    for (size_t node = bytes; node-- > 1;)
        tree[node] = min_u64(tree[2 * node], tree[2 * node + 1]);

    while (tree[1] != NO_PAIR) {
        uint32_t left = (uint32_t)tree[1];
        uint32_t right = links[left].next;
        links[left].next = links[right].next;
        if (links[left].next < bytes)
            links[links[left].next].previous = left;
        set_pair(merging, right, NO_PAIR);
        set_pair(merging, left, rank_pair(merging, left));
        if (left > 0)
            set_pair(merging, links[left].previous, rank_pair(merging, links[left].previous));
    }
}

/* ---- Tokens. A word gives at most one for each byte, and room for them is made first. ---- */

static bool has_byte_tokens(const struct vocabulary *vocabulary, struct text symbol) {
    for (size_t i = 0; i < symbol.bytes; i++)
        if (vocabulary->byte_tokens[(uint8_t)symbol.start[i]] == TARE_NO_TOKEN)
            return false;
    return true;
}

static void put_symbol(struct bpe_encoder *encoder, struct text symbol) {
    const struct vocabulary *vocabulary = &encoder->bpe->vocabulary;
    tare_token token = vocabulary_find_normal(vocabulary, symbol);
    if (token != TARE_NO_TOKEN) {
        encoder->tokens[encoder->token_count++] = token;
    } else if (has_byte_tokens(vocabulary, symbol)) {
        for (size_t i = 0; i < symbol.bytes; i++)
            encoder->tokens[encoder->token_count++] =
                vocabulary->byte_tokens[(uint8_t)symbol.start[i]];
    } else if (encoder->bpe->unknown != TARE_NO_TOKEN) {
        encoder->tokens[encoder->token_count++] = encoder->bpe->unknown;
    }
}

/* Copies the word without what has no token, so that what lay on either side can merge. */
static struct text drop_unknown(const struct bpe *bpe, struct text word, char *kept) {
    size_t count = 0;
    for (size_t begin = 0, end = 0; begin < word.bytes; begin = end) {
        end = unit_end(bpe, word, begin);
        struct text unit = text_part(word, begin, end);
        if (has_byte_tokens(&bpe->vocabulary, unit) ||
            vocabulary_find_normal(&bpe->vocabulary, unit) != TARE_NO_TOKEN)
            for (size_t i = begin; i < end; i++)
                kept[count++] = word.start[i];
    }
    return (struct text){kept, count};
}

static bool put_merged(struct bpe_encoder *encoder, struct text word) {
    size_t bytes = word.bytes;
    if (!memory_reserve(encoder->allocator, &encoder->workspace, bytes,
                        2 * sizeof(uint64_t) + sizeof(struct link) + 1))
        return false;
    uint64_t *tree = encoder->workspace;
    struct merging merging = {encoder->bpe, word, tree, (struct link *)(tree + 2 * bytes)};
    if (encoder->bpe->drops_text)
        merging.word = drop_unknown(encoder->bpe, word, (char *)(merging.links + bytes));
    if (merging.word.bytes > 0)
        merge(&merging);
    for (size_t i = 0; i < merging.word.bytes; i = merging.links[i].next)
        put_symbol(encoder, text_part(merging.word, i, merging.links[i].next));
    return true;
}

static bool put_cached(struct bpe_encoder *encoder, struct text word) {
    struct cached_word *cached = encoder->cache;
    if (word.bytes > sizeof cached->text)
        return put_merged(encoder, word);
    cached += (hash_bytes(0, word.start, word.bytes) >> 32) * encoder->cache_count >> 32;
    tare_token *tokens = encoder->tokens + encoder->token_count;
    if (text_equals(word, (struct text){cached->text, cached->bytes})) {
        for (uint32_t i = 0; i < cached->token_count; i++)
            tokens[i] = cached->tokens[i];
        encoder->token_count += cached->token_count;
        return true;
    }
    if (!put_merged(encoder, word))
        return false;
    size_t count = (size_t)(encoder->tokens + encoder->token_count - tokens);
    if (count <= COUNT_OF(cached->tokens)) {
        cached->bytes = (uint8_t)word.bytes;
        cached->token_count = (uint8_t)count;
        memcpy(cached->text, word.start, word.bytes);
        memcpy(cached->tokens, tokens, count * sizeof *tokens);
    }
    return true;
}

/* SentencePiece takes a whole text as one word. But no merge crosses a place whose two bytes are
 * never neighbours in a piece, so the stretches between such places are merged on their own. */
static bool put_stretches(struct bpe_encoder *encoder, struct text word) {
    size_t begin = 0;
    for (size_t i = 1; encoder->bpe->neighbours && i < word.bytes; i++) {
        if (bpe_may_join(encoder->bpe, word.start[i - 1], word.start[i]) ||
            is_continuation(word.start[i]))
            continue;
        if (!put_cached(encoder, text_part(word, begin, i)))
            return false;
        begin = i;
    }
    return put_cached(encoder, text_part(word, begin, word.bytes));
}

static void fuse_unknown(struct bpe_encoder *encoder, size_t first) {
    tare_token *tokens = encoder->tokens;
    size_t count = first;
    for (size_t i = first; i < encoder->token_count; i++)
        if (count == first || tokens[i] != encoder->bpe->unknown || tokens[i] != tokens[count - 1])
            tokens[count++] = tokens[i];
    encoder->token_count = count;
}

static inline bool make_room(struct bpe_encoder *encoder, size_t count) {
    if (encoder->token_count + count <= encoder->token_room)
        return true;
    size_t room = encoder->token_count + max_u64(count, encoder->token_count);
    if (!memory_reserve(encoder->allocator, &encoder->tokens, room, sizeof *encoder->tokens))
        return false;
    encoder->token_room = room;
    return true;
}

bool bpe_restore_spaces(struct bpe_encoder *encoder, struct text *word) {
    if (!memory_reserve(encoder->allocator, &encoder->word, word->bytes, 1))
        return false;
    *word = (struct text){encoder->word, metaspace_decode(*word, encoder->word)};
    return true;
}

bool bpe_append_word(struct bpe_encoder *encoder, struct text word) {
    const struct bpe *bpe = encoder->bpe;
    if (bpe->vocabulary.spelling == SPELLING_CHARACTERS && !bpe_restore_spaces(encoder, &word))
        return false;
    tare_token whole =
        bpe->takes_whole_words ? vocabulary_find_normal(&bpe->vocabulary, word) : TARE_NO_TOKEN;
    if (whole != TARE_NO_TOKEN)
        return bpe_append_token(encoder, whole);
    size_t first = encoder->token_count;
    if (!make_room(encoder, word.bytes) || !put_stretches(encoder, word))
        return false;
    if (bpe->fuses_unknown)
        fuse_unknown(encoder, first);
    return true;
}

bool bpe_append_token(struct bpe_encoder *encoder, tare_token token) {
    if (!make_room(encoder, 1))
        return false;
    encoder->tokens[encoder->token_count++] = token;
    return true;
}

bool bpe_encoder_start(struct bpe_encoder *encoder, const struct bpe *bpe,
                       const tare_allocator *allocator, size_t text_bytes) {
    *encoder = (struct bpe_encoder){
        .bpe = bpe,
        .allocator = allocator,
        .cache_count =
            (uint32_t)min_u64(text_bytes / TEXT_BYTES_PER_CACHED_WORD + 1, MAX_CACHED_WORDS),
    };
    encoder->cache = memory_allocate(allocator, encoder->cache_count, sizeof *encoder->cache);
    return encoder->cache && make_room(encoder, text_bytes / 3 + 16);
}

void bpe_encoder_finish(struct bpe_encoder *encoder) {
    memory_free(encoder->word);
    memory_free(encoder->workspace);
    memory_free(encoder->cache);
}
