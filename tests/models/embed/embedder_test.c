/* The embedder's promises: limits, memory, cancelling, and wrong arguments. */
#include "models/embed/tokens.h"
#include "tests/models/embed/reference.h"

#include <stdio.h>

TestSuite(embedder, .fini = end_test);

enum { CLS = 3, SEP = 4 };

static char *repeated(const char *text, size_t count) {
    char *whole = test_memory(strlen(text) * count + 1);
    for (char *next = whole; count--;)
        next = stpcpy(next, text);
    return whole;
}

Test(embedder, refuses_a_long_text_by_its_index) {
    tare_embedder *embedder = open_embedder(ENCODERS "bert", EMBEDDING(.context_tokens = 8), NULL);
    float vectors[2][BERT_WIDTH];
    const char *texts[] = {repeated("a ", 6), repeated("a ", 7), repeated("a ", 100000)};
    OK(tare_embedder_embed(embedder, texts, NULL, 1, *vectors, &error));
    REFUSED(tare_embedder_embed(embedder, texts, NULL, 2, *vectors, &error), TARE_ERROR_CONTEXT,
            "text 1: the text has 9 tokens, but the context holds 8");
    REFUSED(tare_embedder_embed(embedder, texts + 2, NULL, 1, *vectors, &error), TARE_ERROR_CONTEXT,
            "has over 8 tokens");
    texts[0] = repeated(" ", 40000);
    REFUSED(tare_embedder_embed(embedder, texts, NULL, 1, *vectors, &error), TARE_ERROR_CONTEXT,
            "longer than the limit of 32.3 KiB");
    REFUSED(tare_embedder_embed_tokens(embedder, (tare_token[10]){0}, (uint32_t[]){1, 9}, 2,
                                       *vectors, &error),
            TARE_ERROR_CONTEXT, "text 1: the text has 9 tokens");
    tare_embedder_release(embedder);
}

Test(embedder, truncates_when_asked_and_keeps_the_closing_token) {
    tare_embedder *embedder = open_embedder(ENCODERS "bert", EMBEDDING(.context_tokens = 4),
                                            EMBEDDER(.flags = TARE_EMBED_TRUNCATE));
    tare_token whole[4], tokens[4];
    uint32_t count, is_truncated;
    OK(tare_embedder_tokenize(embedder, "a 1", 3, whole, &count, &is_truncated, &error));
    cr_assert(count == 4 && !is_truncated && whole[0] == CLS && whole[3] == SEP);
    /* The second has its tokens far apart, and the first cuts of the others are in a character. */
    const char *texts[] = {"a 1 a", test_text("a%s1 a", repeated(" ", 30000)),
                           test_text("a 1 %s", repeated("\xE5\xA4\xA9", 50000)),
                           test_text("a 1  %s", repeated("\xE5\xA4\xA9", 50000))};
    for (int i = 0; i < 4; i++) {
        OK(tare_embedder_tokenize(embedder, texts[i], TARE_WHOLE_STRING, tokens, &count,
                                  &is_truncated, &error));
        cr_expect(count == 4 && is_truncated && memcmp(tokens, whole, sizeof whole) == 0);
    }
    tare_embedder_release(embedder);
}

Test(embedder, text_stays_text_unless_it_may_spell_control_tokens) {
    for (uint32_t parses = 0; parses < 2; parses++) {
        tare_embedder *embedder = open_embedder(
            ENCODERS "bert", NULL, EMBEDDER(.flags = parses ? TARE_EMBED_PARSE_CONTROL : 0));
        tare_token tokens[96];
        uint32_t count;
        OK(tare_embedder_tokenize(embedder, "[SEP]", 5, tokens, &count, NULL, &error));
        cr_expect_eq(tokens[1] == SEP, parses);
        tare_embedder_release(embedder);
    }
}

Test(embedder, texts_without_tokens_give_zeros) {
    enum { COUNT = 200 };
    struct reference expected = read_reference("gpt2");
    tare_embedder *embedder = open_embedder(fixture("gpt2"), EMBEDDING(.batch_tokens = 60), NULL);
    const char *texts[COUNT] = {[COUNT - 2] = expected.texts[0]};
    uint64_t bytes[COUNT] = {[COUNT - 2] = TARE_WHOLE_STRING};
    size_t values = (size_t)COUNT * expected.width;
    float *got = test_memory(values * sizeof *got), *wanted = test_memory(values * sizeof *got);
    memset(got, 0xFF, values * sizeof *got);
    memcpy(wanted + values - 2 * (size_t)expected.width,
           reference_vectors(&expected, TARE_POOLING_LAST, TARE_SCALING_UNIT),
           expected.width * sizeof *wanted);
    OK(tare_embedder_embed(embedder, texts, bytes, COUNT, got, &error));
    cr_expect_leq(largest_difference(got, wanted, values), EMBEDDING_TOLERANCE);
    OK(tare_embedder_embed(embedder, NULL, NULL, 0, NULL, &error));
    OK(tare_embedder_states(embedder, NULL, (uint32_t[]){0}, 1, got, &error));
    tare_embedder_release(embedder);
}

Test(embedder, goes_on_after_a_cancellation_and_allocates_nothing_for_tokens) {
    struct reference expected = read_reference("bert");
    tare_embedder *embedder = open_embedder(ENCODERS "bert", NULL, NULL);
    float got[TEXT_COUNT * BERT_WIDTH];
    tare_embedder_cancel(embedder);
    REFUSED(tare_embedder_embed(embedder, expected.texts, NULL, TEXT_COUNT, got, &error),
            TARE_ERROR_CANCELLED, "");
    uint64_t calls = watched.calls;
    OK(tare_embedder_embed_tokens(embedder, expected.tokens, expected.token_counts, TEXT_COUNT, got,
                                  &error));
    cr_expect_eq(watched.calls, calls);
    cr_expect_leq(
        largest_difference(got, reference_vectors(&expected, TARE_POOLING_MEAN, TARE_SCALING_UNIT),
                           sizeof got / sizeof *got),
        EMBEDDING_TOLERANCE);
    tare_embedder_release(embedder);
}

Test(embedder, a_text_of_any_length_is_tokenised_inside_the_plan) {
    const char *const paths[] = {ENCODERS "bert", fixture("gpt2")};
    const char *texts[] = {repeated("the", 300000), repeated("\xED\x95\x9C,", 300000)};
    for (int i = 0; i < 2; i++) {
        tare_model *model = open_model(paths[i], 0, EMBEDDING(.context_tokens = 64));
        tare_embedder *embedder;
        OK(tare_embedder_open(model, EMBEDDER(.flags = TARE_EMBED_TRUNCATE), &embedder, &error));
        float vectors[2 * BERT_WIDTH];
        uint64_t before = watched.live_bytes;
        watched.peak_bytes = before;
        OK(tare_embedder_embed(embedder, texts, NULL, 2, vectors, &error));
        cr_expect_leq(watched.peak_bytes - before, embedding_tokenize_bytes(64), "%s: %d", paths[i],
                      (int)(watched.peak_bytes - before));
        tare_embedder_release(embedder);
        tare_model_release(model);
    }
}

Test(embedder, a_batch_holds_a_whole_text) {
    tare_model *model = open_model(fixture("qwen3"), 0, EMBEDDING(.context_tokens = 2000));
    cr_expect_eq(tare_model_describe(model)->batch_tokens, 2000);
    cr_expect_eq(tare_plan_ledger(tare_model_plan(model), 0)->state, 0);
    uint64_t tight = tare_plan_ledger(tare_model_plan(model), 0)->total;
    tare_model_release(model);

    model = open_model(fixture("qwen3"), tight, EMBEDDING(.flags = 0));
    const tare_model_info *info = tare_model_describe(model);
    cr_expect(tare_plan_describe(tare_model_plan(model))->fits && info->context_tokens < 8192);
    cr_expect_geq(info->batch_tokens, info->context_tokens);
    tare_model_release(model);
    REFUSED(try_model(ENCODERS "bert", 0, MODEL(.context_tokens = 9, .batch_tokens = 8), &model),
            TARE_ERROR_ARGUMENT, "a batch of 8 tokens cannot serve a context of 9");
    REFUSED(try_model(ENCODERS "roberta", 0, MODEL(.context_tokens = 95), &model),
            TARE_ERROR_BOUNDS, "the 94 positions");
}

Test(embedder, notices_a_result_that_is_not_finite) {
    const char *folder = with_settings(ENCODER("bert"), "\"unused\": 0");
    const char *path = test_text("%s/model.safetensors", folder);
    size_t bytes = file_bytes(path);
    char *weights = read_file(path);
    memset(weights + bytes - 2, 0xFF, 2);
    cr_assert_eq(remove(path), 0);
    test_file(path + strlen(test_folder()) + 1, weights, bytes);
    tare_embedder *embedder = open_embedder(folder, NULL, NULL);
    REFUSED(tare_embedder_embed(embedder, (const char *[]){"a"}, NULL, 1, (float[BERT_WIDTH]){0},
                                &error),
            TARE_ERROR_NUMERIC, "not finite");
    tare_embedder_release(embedder);
}

Test(embedder, refuses_wrong_arguments) {
    tare_model *model = open_model(fixture("gpt2"), 0, NULL);
    tare_embedder *embedder;
    REFUSED(tare_embedder_open(model, NULL, &embedder, &error), TARE_ERROR_STATE, "not embedding");
    tare_model_release(model);
    model = open_model(ENCODERS "roberta", 0, NULL);
    REFUSED(tare_embedder_open(NULL, NULL, &embedder, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_embedder_open(model, NULL, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_embedder_open(model, EMBEDDER(.pooling = 4), &embedder, &error),
            TARE_ERROR_ARGUMENT, "pooling 4");
    REFUSED(tare_embedder_open(model, EMBEDDER(.scaling = -1), &embedder, &error),
            TARE_ERROR_ARGUMENT, "scaling -1");
    REFUSED(tare_embedder_open(model, EMBEDDER(.flags = 4), &embedder, &error),
            TARE_ERROR_UNSUPPORTED, "flags");
    OK(tare_embedder_open(model, NULL, &embedder, &error));
    tare_model_release(model);
    float out[2 * BERT_WIDTH];
    const char *text = "a\xFF";
    const uint32_t one = 1;
    REFUSED(tare_embedder_embed(embedder, &text, NULL, 1, out, &error), TARE_ERROR_UNSUPPORTED,
            "has no tokenizer");
    tare_embedder_release(embedder);

    embedder = open_embedder(ENCODERS "bert", NULL, NULL);
    REFUSED(tare_embedder_embed(embedder, &text, NULL, 1, out, &error), TARE_ERROR_ARGUMENT,
            "text 0: the text is not UTF-8");
    REFUSED(tare_embedder_embed(embedder, (const char *[]){NULL}, NULL, 1, out, &error),
            TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_embedder_embed(embedder, &text, NULL, 1, NULL, &error), TARE_ERROR_ARGUMENT,
            "null");
    REFUSED(tare_embedder_tokenize(embedder, "", 0, NULL, NULL, NULL, &error), TARE_ERROR_ARGUMENT,
            "null");
    REFUSED(tare_embedder_states(embedder, NULL, &one, 1, out, &error), TARE_ERROR_ARGUMENT,
            "null");
    REFUSED(tare_embedder_states(NULL, NULL, &one, 1, out, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_embedder_states(embedder, &(tare_token){-1}, &one, 1, out, &error),
            TARE_ERROR_BOUNDS, "token -1");
    tare_embedder_retain(embedder);
    tare_embedder_release(embedder);
    tare_embedder_release(embedder);
    tare_embedder_release(NULL);
    tare_embedder_cancel(NULL);
    cr_expect_null(tare_embedder_describe(NULL));
}
