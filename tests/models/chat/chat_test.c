/* Chats on the fixtures' random model, and on one of zeros, which always writes its first token. */
#include "support/numbers.h"
#include "tests/models/chat/formats.h"

#define TURNS(text, end)                                                                           \
    "{% for m in messages %}<|start|>{{ m.role[0] }}{{ " text " }}" end "{% endfor %}"             \
    "{% if add_generation_prompt %}<|start|>a{% endif %}"
#define TEMPLATE TURNS("m.content", "<|end|>")

static tare_sequence *sequence;
static tare_tokenizer *tokenizer;
static tare_chat *chat;

static void close_chat(void) {
    tare_chat_release(chat);
    tare_sequence_release(sequence);
    chat = NULL;
    sequence = NULL;
}

static void end(void) {
    close_chat();
    end_test();
}

TestSuite(chat, .fini = end);

static const char *zeros(void) {
    return with_tokenizer(hollow_model((struct hollow){300, 32, 32, 1, 1, .context = 2048}));
}

static void open_chat(const char *path, const tare_model_options *options, const char *template) {
    close_chat();
    sequence = open_sequence(path, options);
    tokenizer = tare_model_tokenizer(tare_sequence_model(sequence));
    tare_chat_format *format;
    OK(tare_chat_format_create(tokenizer, FORMAT(.template_text = template), &format, &error));
    OK(tare_chat_open(sequence, format, &chat, &error));
    tare_chat_format_release(format);
}

static struct {
    char text[8192];
    uint32_t token_count, shift_count, dropped_tokens;
    tare_stop stop;
} reply;

static tare_status take_pieces(uint32_t most) {
    const tare_piece *piece;
    tare_status status = TARE_OK;
    for (; most && !(status = tare_chat_next(chat, &piece, &error)) && piece; most--) {
        cr_assert_lt(strlen(reply.text) + piece->text_bytes, sizeof reply.text);
        stpcpy(strchr(reply.text, '\0'), piece->text);
        reply.token_count += piece->token != TARE_NO_TOKEN;
        reply.shift_count += piece->dropped_tokens > 0;
        reply.dropped_tokens += piece->dropped_tokens;
        reply.stop = piece->stop;
    }
    return status;
}

static tare_status prompt(const char *text, const tare_reply_options *options) {
    memset(&reply, 0, sizeof reply);
    return tare_chat_prompt(chat, text ? MESSAGE(USER, text) : NULL, options, &error);
}

static void say(const char *text, const tare_reply_options *options) {
    OK(prompt(text, options));
    OK(take_pieces(UINT32_MAX));
}

static const char *context(void) {
    return spell(tokenizer, tare_sequence_tokens(sequence), tare_sequence_length(sequence));
}

/* "s:Be brief. u:Hello a:!!" */
static const char *messages(void) {
    const char *all = "";
    const tare_message *message;
    for (uint32_t i = 0; (message = tare_chat_message(chat, i)); i++)
        all = test_text("%s%s%c:%s", all, i ? " " : "", "?suat"[message->role], message -> text);
    return all;
}

/* ---- Turns ---- */

static void count_step(void *count, const tare_step *step) {
    (void)step;
    ++*(uint64_t *)count;
}

Test(chat, a_turn_computes_only_the_tokens_that_are_new) {
    open_chat(zeros(), MODEL(.batch_tokens = 1, .flags = TARE_MODEL_TRACED), TEMPLATE);
    OK(tare_chat_add(chat, MESSAGE(SYSTEM, repeated("7", 40)), &error));
    uint64_t steps = 0;
    OK(tare_context_trace(tare_sequence_context(sequence), count_step, &steps, &error));
    say("12", REPLY(.max_tokens = 2));
    cr_expect(reply.stop == TARE_STOP_LENGTH && reply.token_count == 2);

    steps = 0;
    OK(prompt("34", NULL));
    uint64_t new_steps = steps;
    cr_expect_str_eq(context(), test_text("{<|start|>}s%s{<|end|>}{<|start|>}u12{<|end|>}{<|start|>"
                                          "}a!!{<|end|>}{<|start|>}u34{<|end|>}{<|start|>}a",
                                          repeated("7", 40)));
    /* Asking again computes one token, and the turn had 8 and the reply's last. */
    steps = 0;
    OK(tare_chat_rewind(chat, 4, &error));
    OK(prompt(NULL, NULL));
    cr_expect(new_steps > steps && new_steps <= 9 * steps, "%lu and %lu", new_steps, steps);
}

Test(chat, replies_are_those_of_a_fresh_sequence_when_old_turns_are_rewritten) {
    const char *template = TURNS("m.content if loop.last else m.content[:2]", "<|end|>");
    open_chat(fixture("llama"), MODEL(.cache_type = TARE_TYPE_F32), template);
    say("the scale", REPLY(.max_tokens = 6));
    const char *first = test_text("%s", reply.text);
    say("the load", REPLY(.max_tokens = 12));
    const char *second = test_text("%s", reply.text);
    cr_expect_str_eq(messages(), test_text("u:the scale a:%s u:the load a:%s", first, second));
    const char *reused = context();

    open_chat(fixture("llama"), MODEL(.cache_type = TARE_TYPE_F32), template);
    OK(tare_chat_add(chat, MESSAGE(USER, "the scale"), &error));
    OK(tare_chat_add(chat, MESSAGE(ASSISTANT, first), &error));
    say("the load", REPLY(.max_tokens = 12));
    cr_expect_str_eq(context(), reused);
}

/* END is no end token of the model's. */
static int32_t end_turn_at_ten(void *unused, const tare_token *tokens, uint32_t token_count,
                               float *logits, uint32_t logit_count) {
    (void)unused, (void)tokens, (void)logit_count;
    logits[END] = token_count == 10;
    return 0;
}

Test(chat, a_reply_ends_at_the_token_that_ends_the_formats_turn) {
    open_chat(zeros(), NULL, TEMPLATE);
    OK(tare_sequence_set_sampling(sequence, SAMPLING(.filter = end_turn_at_ten), &error));
    say("1", NULL);
    cr_expect(reply.stop == TARE_STOP_END && reply.token_count == 4);
    OK(tare_chat_rewind(chat, 1, &error));
    say(NULL, REPLY(.flags = TARE_REPLY_IGNORE_END, .max_tokens = 6));
    cr_expect_str_eq(messages(), "u:1 a:!!!!!");
}

Test(chat, a_format_without_control_tokens_ends_at_its_text) {
    open_chat(zeros(), NULL, TURNS("m.content", "!!! \n"));
    say("1", NULL);
    cr_expect(reply.stop == TARE_STOP_STRING && reply.token_count == 3);
    say("2", REPLY(.stop_token_count = 1, .stop_tokens = &(tare_token){0}));
    cr_expect_eq(reply.stop, TARE_STOP_END);
    say("3", REPLY(.stop_strings = (const char *[]){"!!", NULL}));
    cr_expect(reply.stop == TARE_STOP_STRING && reply.token_count == 2);
    cr_expect_str_eq(messages(), "u:1 a: u:2 a: u:3 a:");
}

Test(chat, cancelling_keeps_the_conversation) {
    open_chat(zeros(), NULL, TEMPLATE);
    OK(prompt("1", NULL));
    OK(take_pieces(3));
    tare_sequence_cancel(sequence);
    OK(take_pieces(UINT32_MAX));
    cr_expect_eq(reply.stop, TARE_STOP_CANCELLED);
    tare_sequence_cancel(sequence);
    say("2", NULL);
    cr_expect(reply.stop == TARE_STOP_CANCELLED && reply.token_count == 0);
    OK(prompt("3", NULL));
    OK(take_pieces(2));
    say("4", REPLY(.max_tokens = 1));
    cr_expect_str_eq(messages(), "u:1 a:!!! u:2 a: u:3 a:!! u:4 a:!");
}

/* ---- A full context. A message of N digits takes N + 3 tokens. ---- */

Test(chat, what_does_not_fit_is_refused_and_changes_nothing) {
    open_chat(zeros(), MODEL(.context_tokens = 20), TEMPLATE);
    say("1", REPLY(.max_tokens = 2));
    const char *before = context();
    REFUSED(prompt("1234567", NULL), TARE_ERROR_CONTEXT, "has 21 tokens, but the context holds 20");
    REFUSED(prompt(repeated("1", 16), REPLY(.flags = TARE_REPLY_SHIFT)), TARE_ERROR_CONTEXT,
            "older turns, the conversation has 21");
    REFUSED(prompt(repeated("1", 641), NULL), TARE_ERROR_CONTEXT, "641 bytes");
    REFUSED(tare_chat_add(chat, MESSAGE(USER, repeated("1", 635)), &error), TARE_ERROR_CONTEXT,
            "bytes");
    cr_expect_str_eq(context(), before);
    say("2", NULL);
    cr_expect_eq(reply.stop, TARE_STOP_CONTEXT);
    cr_expect_str_eq(messages(), "u:1 a:!! u:2 a:!!!!!");
    for (int i = 4; i < 10; i++)
        OK(tare_chat_add(chat, MESSAGE(TOOL, ""), &error));
    REFUSED(tare_chat_add(chat, MESSAGE(TOOL, ""), &error), TARE_ERROR_CONTEXT, "11 messages");
}

Test(chat, a_shift_drops_whole_turns_and_keeps_the_system_message) {
    open_chat(zeros(), MODEL(.context_tokens = 48), TEMPLATE);
    OK(tare_chat_add(chat, MESSAGE(SYSTEM, "0"), &error));
    for (int turn = 1; turn <= 5; turn++)
        say(test_text("%d", turn), REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 1));
    cr_expect_eq(reply.shift_count, 0);
    /* The system's message and the last turn take 10 tokens, and half of the rest holds two turns.
     */
    say("6", REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 1));
    cr_expect_str_eq(messages(), "s:0 u:4 a:! u:5 a:! u:6 a:!");
    cr_expect_eq(reply.dropped_tokens, 24);

    say("7", REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 20));
    cr_expect(reply.shift_count == 1 && reply.token_count == 20 && reply.stop == TARE_STOP_LENGTH);
    cr_expect_str_eq(messages(), test_text("s:0 u:6 a:! u:7 a:%s", repeated("!", 20)));
    cr_expect(strstr(context(), "{<|start|>}s0{<|end|>}{<|start|>}u6{<|end|>}"));

    /* The text is the chat's own, which the shift moves. */
    OK(tare_chat_prompt(chat, &(tare_message){TARE_ROLE_USER, tare_chat_message(chat, 3)->text, 1},
                        REPLY(.flags = TARE_REPLY_SHIFT), &error));
    OK(take_pieces(500));
    uint32_t kept = tare_sequence_length(sequence) - 10;
    cr_expect_str_eq(messages(), test_text("s:0 u:7 a:%s", repeated("!", kept)));
}

Test(chat, it_shifts_within_what_other_sequences_leave) {
    open_chat(zeros(), MODEL(.context_tokens = 64, .sequence_count = 2), TEMPLATE);
    tare_sequence *other;
    OK(tare_sequence_copy(sequence, &other, &error));
    OK(tare_sequence_evaluate(other, (tare_token[44]){0}, 44, 0, &error));
    REFUSED(prompt(repeated("1", 16), NULL), TARE_ERROR_CONTEXT, "holds 20 beside its other");
    for (int turn = 0; turn < 3; turn++)
        say("1", REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 10));
    cr_expect_str_eq(messages(), "u:1 a:!!!!!!!!!!");
    cr_expect_eq(tare_sequence_length(other), 44);
    tare_sequence_release(other);
}

Test(chat, a_shift_in_mid_reply_leaves_its_text_whole) {
    /* Every token is as likely, so the same are drawn whatever the context holds. */
    const char *texts[2];
    for (int i = 0; i < 2; i++) {
        open_chat(zeros(), MODEL(.context_tokens = i ? 8 : 1024), TEMPLATE);
        OK(tare_sequence_set_sampling(sequence, SAMPLING(.temperature = 1, .seed = 2), &error));
        say("1", REPLY(.flags = TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END, .max_tokens = 600));
        texts[i] = test_text("%s", reply.text);
    }
    cr_expect_gt(reply.shift_count, 200);
    cr_expect_str_eq(texts[0], texts[1]);
}

Test(chat, text_that_the_template_leaves_out_does_not_accumulate) {
    open_chat(zeros(), MODEL(.context_tokens = 256), TURNS("m.content[:1]", "<|end|>"));
    const char *text = repeated("1", 2047);
    for (int turn = 0; turn < 3; turn++)
        say(text, REPLY(.max_tokens = 1));
    REFUSED(prompt(text, NULL), TARE_ERROR_CONTEXT, "bytes");
    say(text + 30, NULL);
    cr_expect(reply.stop == TARE_STOP_CONTEXT && reply.token_count < 30);
    for (int turn = 0; turn < 8; turn++) {
        say(text + 30, REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 200));
        cr_expect(reply.token_count == 200 && tare_chat_message_count(chat) <= 8);
    }
}

Test(chat, memory_is_flat_through_many_shifts_and_within_the_plan) {
    open_chat(fixture("llama"), MODEL(.context_tokens = 128, .flags = TARE_MODEL_CHAT), TEMPLATE);
    OK(tare_sequence_set_sampling(sequence, SAMPLING(.temperature = 1, .seed = 3), &error));
    OK(tare_chat_add(chat, MESSAGE(SYSTEM, "Be brief."), &error));
    uint64_t held = watched.live_bytes;
    watched.peak_bytes = held;
    random_seed(4);
    for (uint32_t shifts = 0; shifts < 40; shifts += reply.shift_count) {
        OK(prompt(repeated("the load ", 1 + random_below(6)),
                  REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 1 + random_below(30))));
        uint64_t calls = watched.calls;
        uint32_t length = tare_sequence_length(sequence);
        OK(take_pieces(UINT32_MAX));
        if (tare_sequence_length(sequence) == length + reply.token_count)
            cr_assert_eq(watched.calls, calls, "a reply allocates only to shift");
        cr_assert_eq(watched.live_bytes, held);
        cr_assert_str_eq(tare_chat_message(chat, 0)->text, "Be brief.");
        cr_assert_eq(tare_chat_message(chat, 1)->role, TARE_ROLE_USER);
    }
    cr_expect_lt(watched.peak_bytes - held, 64 << 10);
    cr_expect_leq(watched.peak_bytes,
                  tare_plan_ledger(tare_model_plan(tare_sequence_model(sequence)), 0)->total);
}

Test(chat, the_plan_counts_a_chat_and_the_formatting_of_a_full_context) {
    enum { CONTEXT = 16384 };
    const char *path = zeros();
    tare_model *plain = open_model(path, 0, MODEL(.context_tokens = CONTEXT));
    uint64_t without = tare_plan_ledger(tare_model_plan(plain), 0)->total;
    tare_model_release(plain);
    sequence = open_sequence(path, MODEL(.context_tokens = CONTEXT, .flags = TARE_MODEL_CHAT));
    tare_model *model = tare_sequence_model(sequence);
    uint64_t before = watched.live_bytes;
    watched.peak_bytes = before;
    tare_chat_format *format;
    OK(tare_chat_format_create(tare_model_tokenizer(model), FORMAT(.template_text = TEMPLATE),
                               &format, &error));
    OK(tare_chat_open(sequence, format, &chat, &error));
    tare_chat_format_release(format);
    /* Five bytes for each token of the context; it is refused only after it has been formatted. */
    for (int i = 0; i < CONTEXT / 20; i++)
        OK(tare_chat_add(chat, MESSAGE(USER, repeated("the scale ", 10)), &error));
    REFUSED(prompt(NULL, NULL), TARE_ERROR_CONTEXT, "tokens");
    cr_expect_leq(watched.peak_bytes - before,
                  tare_plan_ledger(tare_model_plan(model), 0)->total - without);
}

/* ---- Faults ---- */

Test(chat, every_allocation_may_fail_and_nothing_is_lost) {
    const char *folder = zeros();
    write_file(folder, "chat_template.jinja", TEMPLATE);
    sequence = open_sequence(folder, MODEL(.context_tokens = 32));
    tare_status status = TARE_ERROR_MEMORY;
    for (uint64_t call = 1; status; call++) {
        watched.refuse_call = watched.calls + call;
        if ((status = tare_chat_open(sequence, NULL, &chat, &error)))
            REFUSED(status, TARE_ERROR_MEMORY, "out of memory");
    }
    for (int turn = 0; turn < 3; turn++) {
        const char *before = messages();
        status = TARE_ERROR_MEMORY;
        for (uint64_t call = 1; status; call++) {
            cr_assert_str_eq(messages(), before);
            watched.refuse_call = watched.calls + call;
            if ((status = prompt("1234", REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 14))))
                REFUSED(status, TARE_ERROR_MEMORY, "out of memory");
        }
        for (uint64_t call = 1; !reply.stop; call++) {
            watched.refuse_call = watched.calls + call;
            if ((status = take_pieces(UINT32_MAX)))
                REFUSED(status, TARE_ERROR_MEMORY, "out of memory");
        }
        cr_expect_str_eq(messages(), test_text("u:1234 a:%s", repeated("!", 14)));
    }
    watched.refuse_call = 0;
    say("1", REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 1));
    OK(prompt("2", REPLY(.flags = TARE_REPLY_SHIFT, .max_tokens = 20)));
    uint64_t call = 1;
    for (; !reply.stop; call++) {
        watched.refuse_call = watched.calls + call;
        take_pieces(UINT32_MAX);
    }
    watched.refuse_call = 0;
    cr_expect_gt(call, 5, "that shift was in mid-reply");
    cr_expect_str_eq(messages(), test_text("u:2 a:%s", repeated("!", 20)));
}

Test(chat, bad_arguments_are_refused) {
    open_chat(zeros(), NULL, TEMPLATE);
    const tare_piece *piece;
    tare_chat *other;
    REFUSED(tare_chat_open(NULL, NULL, &other, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_chat_open(sequence, NULL, &other, &error), TARE_ERROR_UNSUPPORTED,
            "no chat template");
    REFUSED(tare_chat_next(chat, &piece, &error), TARE_ERROR_STATE, "prompt first");
    REFUSED(tare_chat_next(NULL, &piece, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_chat_add(chat, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_chat_rewind(chat, 1, &error), TARE_ERROR_BOUNDS, "has 0");
    REFUSED(tare_chat_prompt(NULL, NULL, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(prompt(NULL, NULL), TARE_ERROR_ARGUMENT, "no message");
    REFUSED(prompt("\xC3", NULL), TARE_ERROR_ARGUMENT, "UTF-8");
    REFUSED(prompt("1", REPLY(.keep_tokens = 1)), TARE_ERROR_ARGUMENT, "keep_tokens");
    REFUSED(prompt("1", REPLY(.flags = 1 << 20)), TARE_ERROR_UNSUPPORTED, "flags");
    REFUSED(prompt("1", REPLY(.stop_token_count = 1)), TARE_ERROR_ARGUMENT, "null");
    REFUSED(prompt("1", REPLY(.stop_token_count = 32, .stop_tokens = (tare_token[32]){0})),
            TARE_ERROR_ARGUMENT, "31");
    cr_expect(!tare_chat_message(chat, 0) && !tare_chat_message(NULL, 0));

    OK(prompt("1", NULL));
    OK(tare_sequence_rewind(sequence, 0, &error));
    REFUSED(take_pieces(1), TARE_ERROR_STATE, "");

    tare_sequence *mute =
        open_sequence(hollow_model((struct hollow){300, 32, 32, 1, 1, .context = 8}), NULL);
    REFUSED(tare_chat_open(mute, NULL, &other, &error), TARE_ERROR_UNSUPPORTED, "no tokenizer");
    tare_sequence_release(mute);
    tare_model *model = open_model(fixture("llama"), 0, NULL);
    tare_chat_format *foreign;
    OK(tare_chat_format_create(tare_model_tokenizer(model), FORMAT(.template_text = TEMPLATE),
                               &foreign, &error));
    REFUSED(tare_chat_open(sequence, foreign, &other, &error), TARE_ERROR_ARGUMENT, "tokenizer");
    tare_chat_format_release(foreign);
    tare_model_release(model);
}
