#include "tests/models/harness.h"

#include <math.h>

TestSuite(reply, .fini = end_test);

enum { MAX_TOKENS = 400 };

struct transcript {
    tare_stop stop;
    uint32_t token_count;
    uint32_t dropped_tokens;
    tare_token tokens[MAX_TOKENS];
    uint64_t text_bytes;
    char text[16 * MAX_TOKENS];
};

static struct transcript read_reply(tare_sequence *sequence) {
    struct transcript all = {0};
    for (;;) {
        const tare_piece *piece;
        OK(tare_sequence_next(sequence, &piece, &error));
        if (!piece)
            return all;
        if (all.stop || all.token_count == MAX_TOKENS || piece->text[piece->text_bytes])
            cr_assert_fail("the reply goes on too long, or a piece has no end");
        if (piece->token != TARE_NO_TOKEN)
            all.tokens[all.token_count++] = piece->token;
        memcpy(all.text + all.text_bytes, piece->text, piece->text_bytes);
        all.text_bytes += piece->text_bytes;
        all.dropped_tokens += piece->dropped_tokens;
        all.stop = piece->stop;
    }
}

static struct transcript reply_afresh(tare_sequence *sequence, const char *prompt,
                                      const tare_reply_options *options) {
    OK(tare_sequence_rewind(sequence, 0, &error));
    OK(tare_sequence_prompt(sequence, prompt, TARE_WHOLE_STRING, options, &error));
    return read_reply(sequence);
}

/* Computes `tokens` from nothing, and checks that `token` is the likeliest after them. */
static void check_greedy(tare_sequence *fresh, const tare_token *tokens, uint32_t count,
                         tare_token token) {
    OK(tare_sequence_rewind(fresh, 0, &error));
    OK(tare_sequence_evaluate(fresh, tokens, count, 1, &error));
    const float *logits = tare_sequence_logits(fresh, 0);
    float largest = -INFINITY;
    for (int i = 0; i <= END_OF_TEXT; i++)
        largest = fmaxf(largest, logits[i]);
    cr_assert_lt(largest - logits[token], 1e-3);
}

/* Every logit is 0, so a greedy reply repeats token 0. */
static const char *repeating_model(const char *settings, const char *tokenizer) {
    const char *path = hollow_model(
        (struct hollow){8, 32, 32, 1, 1, 64, .lacks_head = true, .settings = settings});
    if (tokenizer)
        write_file(path, "tokenizer.json", tokenizer);
    return path;
}

Test(reply, tokens_join_the_sequence_after_one_start_token) {
    const tare_model_options *options = MODEL(.cache_type = TARE_TYPE_F32);
    tare_sequence *sequence = open_sequence(fixture("llama"), options);
    tare_sequence *fresh = open_sequence(fixture("llama.gguf"), options);
    struct transcript first =
        reply_afresh(sequence, "in", REPLY(.max_tokens = 5, .flags = TARE_REPLY_IGNORE_END));
    cr_assert(first.stop == TARE_STOP_LENGTH && first.token_count == 5);
    OK(tare_sequence_prompt(sequence, " the", 4, REPLY(.max_tokens = 1), &error));
    struct transcript second = read_reply(sequence);

    const tare_token *tokens = tare_sequence_tokens(sequence);
    cr_assert_eq(tare_sequence_length(sequence), 2 + 5 + 1 + 1);
    cr_expect(tokens[0] == START && tokens[7] != START);
    cr_expect_arr_eq(tokens + 2, first.tokens, 5 * sizeof *tokens);
    for (uint32_t i = 0; i < 5; i++)
        check_greedy(fresh, tokens, 2 + i, first.tokens[i]);
    check_greedy(fresh, tokens, 8, second.tokens[0]);
    tare_sequence_release(sequence);
    tare_sequence_release(fresh);
}

Test(reply, control_tokens_in_a_prompt_stay_text_unless_allowed) {
    tare_sequence *sequence = open_sequence(fixture("gpt2"), NULL);
    OK(tare_sequence_prompt(sequence, "<|end|>", 7, REPLY(.flags = TARE_REPLY_PARSE_CONTROL),
                            &error));
    cr_expect(tare_sequence_length(sequence) == 1 && tare_sequence_tokens(sequence)[0] == END);
    OK(tare_sequence_prompt(sequence, "<|end|>", 7, NULL, &error));
    cr_expect_gt(tare_sequence_length(sequence), 5);
    tare_sequence_release(sequence);
}

Test(reply, it_ends_at_each_end_token_unless_told_not_to) {
    tare_sequence *sequence = open_sequence(fixture("qwen2"), NULL);
    bool ended_at[2] = {false, false};
    bool passed_padding = false;
    for (uint64_t seed = 0; seed < 8; seed++) {
        const tare_sampling_options *sampling = SAMPLING(.temperature = 100, .seed = seed);
        OK(tare_sequence_set_sampling(sequence, sampling, &error));
        struct transcript all =
            reply_afresh(sequence, "a", REPLY(.max_tokens = 300, .flags = TARE_REPLY_IGNORE_END));
        cr_assert_eq(all.token_count, 300);
        cr_expect_null(memmem(all.text, all.text_bytes, "<|end", 5));
        uint32_t count = 0;
        for (; count < 300 && all.tokens[count] != END && all.tokens[count] != END_OF_TEXT; count++)
            passed_padding |= all.tokens[count] > END_OF_TEXT;

        OK(tare_sequence_set_sampling(sequence, sampling, &error));
        struct transcript cut = reply_afresh(sequence, "a", REPLY(.max_tokens = 300));
        cr_expect(cut.token_count == count && tare_sequence_length(sequence) == 1 + count);
        cr_expect_eq(cut.stop, count < 300 ? TARE_STOP_END : TARE_STOP_LENGTH);
        if (count < 300)
            ended_at[all.tokens[count] == END] = true;
    }
    cr_expect(ended_at[0] && ended_at[1] && passed_padding);
    tare_sequence_release(sequence);
}

static const char pieces_tokenizer[] =
    "{\"added_tokens\": [{\"id\": 2, \"content\": \"<s>\", \"special\": true}],"
    "\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"▁\","
    "\"prepend_scheme\": \"first\", \"split\": false},"
    "\"model\": {\"type\": \"BPE\", \"byte_fallback\": true, \"unk_token\": \"<unk>\","
    "\"vocab\": {\"▁a\": 0, \"<unk>\": 1, \"<s>\": 2, \"▁\": 3, \"a\": 4}, \"merges\": [\"▁ a\"]}}";

Test(reply, the_first_word_of_a_text_has_no_space) {
    tare_sequence *sequence =
        open_sequence(repeating_model("\"bos_token_id\": 2", pieces_tokenizer), NULL);
    struct transcript said = reply_afresh(sequence, "", REPLY(.max_tokens = 2));
    cr_expect_str_eq(said.text, "a a");
    cr_expect_eq(tare_sequence_tokens(sequence)[0], 2);
    said = reply_afresh(sequence, "a", REPLY(.max_tokens = 2));
    cr_expect_str_eq(said.text, " a a");
    tare_sequence_release(sequence);
}

Test(reply, stops) {
    tare_sequence *sequence = open_sequence(repeating_model(NULL, pieces_tokenizer), NULL);
    const char *const stops[] = {"b", "a a a", NULL};
    struct transcript said = reply_afresh(sequence, "a", REPLY(.stop_strings = stops));
    cr_expect(said.stop == TARE_STOP_STRING && said.token_count == 3);
    cr_expect_str_eq(said.text, " ");
    said = reply_afresh(sequence, "a", REPLY(.stop_strings = stops, .max_tokens = 2));
    cr_expect_eq(said.stop, TARE_STOP_LENGTH);
    cr_expect_str_eq(said.text, " a a");
    said = reply_afresh(sequence, "a",
                        REPLY(.stop_tokens = (tare_token[]){4, 0}, .stop_token_count = 2,
                              .flags = TARE_REPLY_IGNORE_END));
    cr_expect(said.stop == TARE_STOP_END && said.token_count == 0);
    tare_sequence_release(sequence);
}

Test(reply, a_full_context_ends_it) {
    tare_sequence *sequence = open_sequence(repeating_model(NULL, NULL), NULL);
    const tare_token prompt[64] = {0};
    for (uint32_t count = 60; count <= 64; count += 4) {
        OK(tare_sequence_rewind(sequence, 0, &error));
        OK(tare_sequence_prompt_tokens(sequence, prompt, count, NULL, &error));
        struct transcript said = read_reply(sequence);
        cr_expect(said.stop == TARE_STOP_CONTEXT && said.token_count == 64 - count);
    }
    tare_sequence_release(sequence);
}

Test(reply, misuse_is_refused) {
    tare_sequence *sequence = open_sequence(repeating_model(NULL, NULL), NULL);
    const tare_piece *piece;
    const tare_token token = 1;
    REFUSED(tare_sequence_next(sequence, &piece, &error), TARE_ERROR_STATE, "prompt first");
    REFUSED(tare_sequence_prompt(sequence, "a", 1, NULL, &error), TARE_ERROR_UNSUPPORTED,
            "no tokenizer");
    REFUSED(tare_sequence_prompt_tokens(sequence, NULL, 0, NULL, &error), TARE_ERROR_ARGUMENT,
            "empty");
    REFUSED(tare_sequence_prompt_tokens(sequence, &token, 1, REPLY(.flags = 64), &error),
            TARE_ERROR_UNSUPPORTED, "0x40");
    REFUSED(tare_sequence_prompt_tokens(sequence, &token, 1, REPLY(.stop_token_count = 33), &error),
            TARE_ERROR_ARGUMENT, "33 stop tokens");
    REFUSED(tare_sequence_prompt_tokens(
                sequence, &token, 1, REPLY(.flags = TARE_REPLY_SHIFT, .keep_tokens = 63), &error),
            TARE_ERROR_ARGUMENT, "keeps 63");
    OK(tare_sequence_prompt_tokens(sequence, &token, 1, NULL, &error));
    OK(tare_sequence_rewind(sequence, 0, &error));
    REFUSED(tare_sequence_next(sequence, &piece, &error), TARE_ERROR_STATE, "prompt first");
    tare_sequence_release(sequence);
}

static void check_shifts(const char *name, uint32_t keep_tokens, uint32_t kept) {
    enum { CONTEXT = 24 };
    const tare_model_options *options =
        MODEL(.context_tokens = CONTEXT, .batch_tokens = 5, .cache_type = TARE_TYPE_F32);
    tare_sequence *sequence = open_sequence(fixture(name), options);
    tare_sequence *fresh = open_sequence(fixture(name), options);
    OK(tare_sequence_prompt(
        sequence, "one two three", TARE_WHOLE_STRING,
        REPLY(.flags = TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END, .keep_tokens = keep_tokens),
        &error));
    tare_token tokens[CONTEXT];
    uint32_t length = tare_sequence_length(sequence);
    memcpy(tokens, tare_sequence_tokens(sequence), length * sizeof *tokens);
    for (int shifts = 0; shifts < 10;) {
        uint32_t dropped = length == CONTEXT ? (CONTEXT - kept + 1) / 2 : 0;
        length -= dropped;
        memmove(tokens + kept, tokens + kept + dropped, (length - kept) * sizeof *tokens);
        shifts += dropped > 0;
        const tare_piece *piece;
        OK(tare_sequence_next(sequence, &piece, &error));
        cr_assert(!piece->stop && piece->dropped_tokens == dropped);
        check_greedy(fresh, tokens, length, piece->token);
        tokens[length++] = piece->token;
        cr_assert_eq(tare_sequence_length(sequence), length);
        cr_assert_arr_eq(tare_sequence_tokens(sequence), tokens, length * sizeof *tokens);
    }
    tare_sequence_release(sequence);
    tare_sequence_release(fresh);
}

Test(reply, a_shift_equals_computing_what_it_keeps_afresh) {
    check_shifts("gpt2", 0, 0);
    check_shifts("llama", 0, 1);
    check_shifts("llama", 4, 4);
}

Test(reply, a_prompt_shifts_older_tokens_but_is_never_cut) {
    const tare_token *tokens = read_expected("gpt2").tokens;
    tare_sequence *sequence = open_sequence(fixture("gpt2"), MODEL(.context_tokens = 40));
    const tare_reply_options *options =
        REPLY(.flags = TARE_REPLY_SHIFT, .keep_tokens = 4, .max_tokens = 1);
    OK(tare_sequence_evaluate(sequence, tokens, 30, 0, &error));
    REFUSED(tare_sequence_prompt_tokens(sequence, tokens + 30, 37, options, &error),
            TARE_ERROR_CONTEXT, "make 41");
    OK(tare_sequence_prompt_tokens(sequence, tokens + 30, 30, options, &error));
    cr_assert_eq(tare_sequence_length(sequence), 40);
    cr_expect_arr_eq(tare_sequence_tokens(sequence), tokens, 4 * sizeof *tokens);
    cr_expect_arr_eq(tare_sequence_tokens(sequence) + 4, tokens + 24, 36 * sizeof *tokens);
    cr_expect_eq(read_reply(sequence).dropped_tokens, 20 + 18);
    tare_sequence_release(sequence);
}

Test(reply, one_that_is_cancelled_in_a_shift_can_go_on) {
    tare_sequence *sequence =
        open_sequence(fixture("llama"), MODEL(.context_tokens = 10, .cache_type = TARE_TYPE_F32));
    tare_reply_options *options =
        REPLY(.flags = TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END, .max_tokens = 20);
    struct transcript whole = reply_afresh(sequence, "in", options);

    const tare_piece *piece;
    OK(tare_sequence_rewind(sequence, 0, &error));
    OK(tare_sequence_prompt(sequence, "in", 2, options, &error));
    for (int i = 0; i < 8; i++)
        OK(tare_sequence_next(sequence, &piece, &error));
    tare_sequence_cancel(sequence);
    struct transcript rest = read_reply(sequence);
    cr_expect(rest.stop == TARE_STOP_CANCELLED && !rest.token_count && rest.dropped_tokens == 5);
    OK(tare_sequence_prompt_tokens(sequence, NULL, 0, options, &error));
    rest = read_reply(sequence);
    cr_expect_arr_eq(rest.tokens, whole.tokens + 8, 12 * sizeof *rest.tokens);
    tare_sequence_release(sequence);
}

Test(reply, two_hundred_turns_allocate_nothing) {
    const tare_token *tokens = read_expected("llama").tokens;
    tare_sequence *sequence = open_sequence(
        fixture("llama.gguf"), MODEL(.context_tokens = 256, .batch_tokens = 64, .logit_rows = 4));
    uint64_t calls = watched.calls;
    watched.refuse_all = true;
    uint32_t dropped_tokens = 0;
    for (uint32_t turn = 0; turn < 200; turn++) {
        OK(tare_sequence_set_sampling(sequence,
                                      SAMPLING(.temperature = (float)(turn % 3), .top_k = turn % 50,
                                               .top_p = 0.9F, .repetition_penalty = 1.1F),
                                      &error));
        uint32_t count = 1 + random_below(turn % 10 ? 20 : 250);
        OK(tare_sequence_prompt_tokens(sequence, tokens + random_below(300), count,
                                       REPLY(.flags = TARE_REPLY_SHIFT, .keep_tokens = 3,
                                             .max_tokens = 1 + random_below(12),
                                             .stop_strings = (const char *[]){"the", NULL}),
                                       &error));
        struct transcript said = read_reply(sequence);
        cr_assert(said.stop && said.stop != TARE_STOP_CONTEXT);
        dropped_tokens += said.dropped_tokens;
        if (turn % 4 == 0 && tare_sequence_length(sequence) > 200) {
            float scores[9];
            OK(tare_sequence_rewind(sequence, 200, &error));
            OK(tare_sequence_score(sequence, tokens, 10, scores, &error));
        }
    }
    cr_expect_gt(dropped_tokens, 10 * 256);
    cr_expect_eq(watched.calls, calls);
    tare_sequence_release(sequence);
}
