/* Several sequences in one context. */
#include "models/generation/batch.h"
#include "support/numbers.h"
#include "tests/models/together.h"

TestSuite(context, .fini = end_test);

static tare_sequence *add_beside(tare_sequence *other) {
    tare_sequence *sequence;
    OK(tare_context_add_sequence(tare_sequence_context(other), &sequence, &error));
    return sequence;
}

Test(context, eight_sequences_each_match_their_solo_run) {
    const char *const names[] = {"llama", "gpt2", "mistral", "neox"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        tare_model *model = open_model(fixture(names[i]), 0, TOGETHER_MODEL);
        check_together(model, names[i], 2e-4);
        tare_model_release(model);
    }
}

static void check_random_work(tare_type cache_type, double tolerance) {
    enum { COUNT = 5, CAPACITY = 400 };
    const tare_token *text = read_expected("mistral").tokens;
    tare_model *model =
        open_model(fixture("mistral"), 0,
                   MODEL(.context_tokens = CAPACITY, .batch_tokens = 64, .sequence_count = COUNT,
                         .session_count = 2, .cache_type = cache_type));
    tare_context *context;
    tare_sequence *solo, *all[COUNT] = {0};
    OK(tare_context_open(model, &context, &error));
    OK(tare_sequence_open(model, &solo, &error));
    watched.refuse_all = true;
    uint32_t full_count = 0, copy_count = 0;
    for (int turn = 0; turn < 250; turn++) {
        tare_sequence **own = &all[random_below(COUNT)], *other = all[random_below(COUNT)];
        uint32_t length = tare_sequence_length(*own), room = tare_sequence_room(*own);
        if (!*own && other && tare_sequence_length(other) <= tare_sequence_room(other)) {
            OK(tare_sequence_copy(other, own, &error));
            copy_count++;
        } else if (!*own) {
            OK(tare_context_add_sequence(context, own, &error));
        } else if (!random_below(6)) {
            tare_sequence_release(*own);
            *own = NULL;
        } else if (!room || !random_below(5)) {
            OK(tare_sequence_rewind(*own, random_below(length + 1), &error));
        } else {
            uint32_t count = min_u64(room, 1 + random_below(120));
            OK(tare_sequence_evaluate(*own, text + random_below(400), count, 1, &error));
            full_count += count == room;
        }
        /* The logits of another than the last to compute must still be right too. */
        tare_sequence *checked = all[random_below(COUNT)];
        if (!tare_sequence_logits(checked, 0))
            continue;
        OK(tare_sequence_rewind(solo, 0, &error));
        OK(tare_sequence_evaluate(solo, tare_sequence_tokens(checked),
                                  tare_sequence_length(checked), 1, &error));
        cr_assert_lt(largest_difference(tare_sequence_logits(checked, 0),
                                        tare_sequence_logits(solo, 0), END_OF_TEXT + 1),
                     tolerance, "turn %d", turn);
    }
    watched.refuse_all = false;
    cr_expect(full_count > 10 && copy_count > 5, "%u and %u", full_count, copy_count);
    for (int i = 0; i < COUNT; i++)
        tare_sequence_release(all[i]);
    tare_sequence_release(solo);
    tare_context_release(context);
    tare_model_release(model);
}

Test(context, random_work_fills_every_slot_and_allocates_nothing) {
    random_seed(3);
    check_random_work(TARE_TYPE_F32, 2e-4);
    check_random_work(TARE_TYPE_F16, 0.02);
}

static void count_steps(void *count, const tare_step *step) {
    (void)step;
    ++*(uint32_t *)count;
}

static tare_token next_token(tare_sequence *sequence) {
    const tare_piece *piece;
    OK(tare_sequence_next(sequence, &piece, &error));
    return piece ? piece->token : TARE_NO_TOKEN;
}

Test(context, replies_taken_in_turn_share_their_batches) {
    enum { COUNT = 4, TOKENS = 20 };
    const tare_token *text = read_expected("llama").tokens;
    tare_sequence *all[COUNT] = {
        open_sequence(fixture("llama"), MODEL(.sequence_count = COUNT, .cache_type = TARE_TYPE_F32,
                                              .flags = TARE_MODEL_TRACED))};
    tare_token alone[COUNT][TOKENS];
    uint32_t steps = 0, steps_alone = 0;
    OK(tare_context_trace(tare_sequence_context(all[0]), count_steps, &steps, &error));
    for (int is_together = 0; is_together < 2; is_together++) {
        for (int i = 0; i < COUNT; i++) {
            all[i] = all[i] ? all[i] : add_beside(all[0]);
            OK(tare_sequence_rewind(all[i], 0, &error));
            OK(tare_sequence_set_sampling(all[i], SAMPLING(.temperature = 1, .seed = i), &error));
            OK(tare_sequence_prompt_tokens(
                all[i], text + 20 * i, 5 + i,
                REPLY(.flags = TARE_REPLY_IGNORE_END, .max_tokens = TOKENS), &error));
            steps = 0;
            for (int t = 0; !is_together && t < TOKENS; t++)
                alone[i][t] = next_token(all[i]);
            steps_alone += steps;
        }
    }
    for (int t = 0; t < TOKENS; t++)
        for (int i = 0; i < COUNT; i++)
            cr_assert_eq(next_token(all[i]), alone[i][t]);
    cr_expect(steps && steps < steps_alone / 3, "%u of %u", steps, steps_alone);
    for (int i = 0; i < COUNT; i++)
        tare_sequence_release(all[i]);
}

Test(context, cancelling_one_reply_leaves_the_others) {
    tare_sequence *a = open_sequence(fixture("llama"), MODEL(.sequence_count = 2));
    tare_sequence *b = add_beside(a);
    const tare_reply_options *options = REPLY(.flags = TARE_REPLY_IGNORE_END);
    OK(tare_sequence_prompt(a, "in", 2, options, &error));
    OK(tare_sequence_prompt(b, "the", 3, options, &error));
    next_token(a);
    next_token(b);
    tare_sequence_cancel(b);
    cr_expect_neq(next_token(a), TARE_NO_TOKEN);
    const tare_piece *piece;
    OK(tare_sequence_next(b, &piece, &error));
    cr_expect_eq(piece->stop, TARE_STOP_CANCELLED);
    cr_expect_neq(next_token(a), TARE_NO_TOKEN);
    tare_sequence_release(a);
    tare_sequence_release(b);
}

Test(context, a_shift_works_in_the_room_that_others_leave) {
    const tare_token *text = read_expected("llama").tokens;
    tare_sequence *a =
        open_sequence(fixture("llama"), MODEL(.context_tokens = 30, .sequence_count = 2));
    tare_sequence *b = add_beside(a);
    const tare_reply_options *options = REPLY(.flags = TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END);
    OK(tare_sequence_evaluate(a, text, 20, 0, &error));
    OK(tare_sequence_prompt_tokens(b, text + 1, 4, options, &error));
    for (int i = 0; i < 40; i++)
        cr_assert(next_token(b) != TARE_NO_TOKEN && tare_sequence_length(b) <= 10);
    OK(tare_sequence_rewind(b, 1, &error));
    OK(tare_sequence_evaluate(a, text, 9, 0, &error));
    OK(tare_sequence_prompt_tokens(b, NULL, 0, options, &error));
    const tare_piece *piece;
    OK(tare_sequence_next(b, &piece, &error));
    cr_expect_eq(piece->stop, TARE_STOP_CONTEXT);
    tare_sequence_release(a);
    tare_sequence_release(b);
}

Test(context, what_does_not_fit_is_refused_and_changes_nothing) {
    const tare_token *text = read_expected("gpt2").tokens;
    tare_sequence *a =
        open_sequence(fixture("gpt2"), MODEL(.context_tokens = 20, .sequence_count = 2));
    tare_sequence *stranger = open_sequence(fixture("gpt2"), NULL), *b;
    tare_context *context = tare_sequence_context(a);
    OK(tare_sequence_evaluate(a, text, 11, 2, &error));
    REFUSED(tare_sequence_copy(a, &b, &error), TARE_ERROR_CONTEXT, "leave room for 9");
    b = add_beside(a);
    tare_sequence *third;
    REFUSED(tare_context_add_sequence(context, &third, &error), TARE_ERROR_BUDGET, "planned for 2");
#define EVALUATE(...) tare_context_evaluate(context, (tare_evaluation[]){__VA_ARGS__}, 2, &error)
    REFUSED(EVALUATE({a, text, 5, 1}, {b, text, 5, 1}), TARE_ERROR_CONTEXT, "room for 9");
    REFUSED(EVALUATE({a, text, 2, 2}, {b, text, 2, 1}), TARE_ERROR_BOUNDS, "3 rows");
    REFUSED(EVALUATE({a, text, 1, 0}, {a, text, 1, 0}), TARE_ERROR_ARGUMENT, "the same");
    REFUSED(EVALUATE({a, text, 1, 0}, {stranger, text, 1, 0}), TARE_ERROR_ARGUMENT, "another");
    REFUSED(tare_sequence_copy(NULL, &third, &error), TARE_ERROR_ARGUMENT, "null");
    cr_expect(tare_sequence_length(a) == 11 && tare_sequence_logits(a, 0));

    OK(tare_sequence_evaluate(b, text, 1, 1, &error));
    tare_token token;
    REFUSED(tare_sequence_sample(a, 0, &token, &error), TARE_ERROR_STATE, "is gone");
    OK(tare_sequence_sample(a, 1, &token, &error));
    tare_sequence_release(a);
    tare_sequence_release(b);
    tare_sequence_release(stranger);
}

Test(context, learned_positions_bound_each_sequence_and_not_the_context) {
    tare_sequence *sequence = open_sequence(fixture("gpt2"), MODEL(.sequence_count = 3));
    const tare_model_info *info = tare_model_describe(tare_sequence_model(sequence));
    uint32_t trained = info->trained_context_tokens;
    cr_expect(info->context_tokens == 3 * trained && tare_sequence_room(sequence) == trained);
    tare_token *tokens = test_memory((trained + 1) * sizeof *tokens);
    REFUSED(tare_sequence_evaluate(sequence, tokens, trained + 1, 0, &error), TARE_ERROR_CONTEXT,
            "a sequence holds");
    tare_model *model;
    REFUSED(try_model(fixture("gpt2"), 0,
                      MODEL(.sequence_count = 3, .context_tokens = 3 * trained + 1), &model),
            TARE_ERROR_BOUNDS, "positions");
    REFUSED(try_model(fixture("gpt2"), 0, MODEL(.sequence_count = TARE_MAX_SEQUENCES + 1), &model),
            TARE_ERROR_BOUNDS, "limit of 1024");
    tare_sequence_release(sequence);
}

/* Another thread may release a reply just after it was chosen to ride along. No call lets a test in
 * at that moment, so this makes the batch by hand. */
Test(context, a_rider_that_is_released_writes_over_no_other_sequence) {
    const tare_token *text = read_expected("llama").tokens;
    tare_sequence *rider =
        open_sequence(fixture("llama"), MODEL(.context_tokens = 20, .sequence_count = 2,
                                              .cache_type = TARE_TYPE_F32));
    tare_sequence *asker = add_beside(rider);
    tare_sequence *solo = open_sequence(fixture("llama"), MODEL(.cache_type = TARE_TYPE_F32));
    /* The rider's next slot is the asker's first. */
    OK(tare_sequence_evaluate(rider, text + 50, 4, 0, &error));
    OK(tare_sequence_evaluate(asker, text, 16, 0, &error));
    OK(tare_sequence_rewind(asker, 10, &error));
    sequence_append(rider, text + 54, 1);
    sequence_append(asker, text + 10, 1);
    tare_context *context = asker->context;
    context->members[0] = (struct member){asker, 1, .old_length = 11};
    context->members[1] = (struct member){rider, 1, .old_length = 5, .is_rider = true};
    tare_sequence_release(rider);
    OK(batch_compute(context, 2, &error));
    cr_expect_eq(tare_sequence_room(asker), 9);
    OK(tare_sequence_evaluate(solo, text, 11, 0, &error));
    cr_expect_lt(next_difference(asker, solo), 2e-4);
    tare_sequence_release(asker);
    tare_sequence_release(solo);
}
