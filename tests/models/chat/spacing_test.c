/* Chats with a SentencePiece tokenizer, whose first word carries a space that is not text. */
#include "tests/models/chat/formats.h"

#include <math.h>

static tare_sequence *sequence;
static tare_chat *chat;
static tare_token word;

static int32_t allow_only_the_word(void *context, const tare_token *tokens, uint32_t token_count,
                                   float *logits, uint32_t logit_count) {
    (void)context, (void)tokens, (void)token_count;
    for (uint32_t i = 0; i < logit_count; i++)
        logits[i] = (tare_token)i == word ? 0 : -INFINITY;
    return 0;
}

static void begin(void) {
    const char *folder = hollow_model((struct hollow){2048, 32, 32, 1, 1, .context = 64});
    write_file(folder, "tokenizer.json", read_file(TOKENIZERS "/llama-legacy/tokenizer.json"));
    sequence = open_sequence(folder, NULL);
    tare_tokenizer *tokenizer = tare_model_tokenizer(tare_sequence_model(sequence));
    while (strcmp(tare_tokenizer_bytes(tokenizer, word, NULL), " the") != 0)
        word++;
    OK(tare_sequence_set_sampling(sequence, SAMPLING(.filter = allow_only_the_word), &error));
    tare_chat_format *format;
    OK(tare_chat_format_create(
        tokenizer,
        FORMAT(.template_text = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}"),
        &format, &error));
    OK(tare_chat_open(sequence, format, &chat, &error));
    tare_chat_format_release(format);
}

static void end(void) {
    tare_chat_release(chat);
    tare_sequence_release(sequence);
    end_test();
}

TestSuite(chat_spacing, .init = begin, .fini = end);

Test(chat_spacing, each_reply_loses_its_first_space_alone) {
    for (uint32_t turn = 0; turn < 2; turn++) {
        OK(tare_chat_prompt(chat, MESSAGE(USER, "a"), REPLY(.max_tokens = 3), &error));
        const tare_piece *piece;
        for (int i = 0; i < 3; i++) {
            OK(tare_chat_next(chat, &piece, &error));
            cr_expect_str_eq(piece->text, i ? " the" : "the");
        }
        cr_expect_str_eq(tare_chat_message(chat, 2 * turn + 1)->text, "the the the");
    }
}
