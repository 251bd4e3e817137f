/* From tokens back to text. */
#include "tests/models/tokenizer/encoding.h"

TestSuite(decode, .init = begin_files, .fini = end_files);

#define REPLACED "\xEF\xBF\xBD"

Test(decode, leaves_out_control_tokens_and_the_first_space) {
    static const char *const cases[][4] = {
        {FIXTURE("gpt-2"), " the<|im_end|> box", " the box", " the<|im_end|> box"},
        {FIXTURE("llama-legacy"), " the</s>box", " the box", "<s>  the</s> box"},
        /* As from Hugging Face's WordPiece decoder, but that it also normalises added tokens. */
        {FIXTURE("bert-uncased"), "The  boxes", "the boxes", "[CLS] the boxes [SEP]"},
        {FIXTURE("bert-options"), "the<TOOL>box, the [MASK] word.", "the <TOOL> box, the word.",
         "[CLS] the <TOOL> box, the [MASK] word. [SEP]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tare_tokenizer *tokenizer = opened(cases[i][0]);
        struct ids ids = encoded(tokenizer, cases[i][1], TARE_WHOLE_STRING, ALL_FLAGS);
        expect_decoded(tokenizer, ids, 0, text_of(cases[i][2]));
        expect_decoded(tokenizer, ids, TARE_DECODE_KEEP_CONTROL, text_of(cases[i][3]));
        tare_tokenizer_release(tokenizer);
    }
}

/* The bytes are the Unicode standard's example of substituting maximal subparts, and a cut end. */
Test(decode, replaces_bytes_that_are_no_character) {
    static const char bytes[] = "a\xF1\x80\x80\xE1\x80\xC2"
                                "b\x80"
                                "c\x80\xBF"
                                "d\xE5\xA4\xA9\xE5\xA4";
    tare_tokenizer *tokenizer = opened(FIXTURE("gpt-2"));
    struct ids ids = {0};
    for (const char *byte = bytes; *byte; byte++, ids.count++)
        while (strcmp(tare_tokenizer_bytes(tokenizer, ids.tokens[ids.count], NULL),
                      (char[]){*byte, 0}) != 0)
            ids.tokens[ids.count]++;
    expect_decoded(tokenizer, ids, 0,
                   text_of("a" REPLACED REPLACED REPLACED "b" REPLACED "c" REPLACED REPLACED
                           "d\xE5\xA4\xA9" REPLACED));
    tare_tokenizer_release(tokenizer);
}

static tare_status try_cut_character(const char *path) {
    tare_tokenizer *tokenizer;
    tare_token *tokens = NULL;
    char *text = NULL;
    uint64_t count;
    tare_status status = tare_tokenizer_open(test.runtime, path, &tokenizer, &test.error);
    if (!status)
        status =
            tare_tokenizer_encode(tokenizer, "a\xE9\xBE\x98", 4, 0, &tokens, &count, &test.error);
    if (!status)
        status = tare_tokenizer_decode(tokenizer, tokens, count - 1, 0, &text, &count, &test.error);
    CHECK(status ? !text : strcmp(text, "a" REPLACED) == 0);
    tare_tokenizer_free_text(tokenizer, text);
    tare_tokenizer_free_tokens(tokenizer, tokens);
    tare_tokenizer_release(tokenizer);
    return status;
}

Test(decode, survives_each_refused_allocation) {
    refuse_each_allocation(try_cut_character, FIXTURE("gpt-2/tokenizer.gguf"));
}

Test(decode, refuses_unknown_tokens_and_too_much_text) {
    enum { LONGEST_BYTES = 4096 };
    static tare_token tokens[(1 << 30) / LONGEST_BYTES + 1];
    static char lines[LONGEST_BYTES + 32];
    memset(lines, 'a', LONGEST_BYTES - 1);
    stpcpy(lines + LONGEST_BYTES - 1, "\n[UNK]\n[CLS]\n[SEP]\n");
    write_text("vocab.txt", lines);
    tare_tokenizer *tokenizer = opened(".");
    tare_error *error = &test.error;
    char *text;
    uint64_t bytes;
    FAILS(tare_tokenizer_decode(tokenizer, (tare_token[]){3, 4}, 2, 0, &text, &bytes, error),
          TARE_ERROR_BOUNDS, "token 4, at index 1, is outside the vocabulary of 4");
    FAILS(tare_tokenizer_decode(tokenizer, tokens, COUNT_OF(tokens), 0, &text, &bytes, error),
          TARE_ERROR_BOUNDS, "1073745920 bytes of text");
    tare_tokenizer_release(tokenizer);
}
