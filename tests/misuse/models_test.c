/* Null and extreme arguments to each function of models.h, chat.h, embed.h and speech.h. */
#include "tests/misuse/arguments.h"
#include "tests/misuse/lookup.h"
#include "tests/models/bark/speaking.h"

#include <tare/chat.h>
#include <tare/embed.h>

static tare_runtime *runtime;
static tare_model *model;
static const char *path;

static void begin(void) {
    runtime = open_device("cpu", 0);
    path = fixture("mistral.gguf");
}

static void end(void) {
    tare_model_release(model);
    tare_runtime_release(runtime);
    end_test();
}

TestSuite(models, .init = begin, .fini = end);

#define COUNT(count) N((uint64_t)(count))
#define TOKENS P(((tare_token[]){5, N(6)}))
#define FILES P(((tare_memory_file[]){{P("a.gguf"), P(bytes), file_bytes(path)}, {0}}))

Test(models, handles_may_be_null) {
    tare_checkpoint_retain(NULL), tare_checkpoint_release(NULL);
    tare_tokenizer_retain(NULL), tare_tokenizer_release(NULL);
    tare_model_retain(NULL), tare_model_release(NULL);
    tare_context_retain(NULL), tare_context_release(NULL);
    tare_sequence_retain(NULL), tare_sequence_release(NULL), tare_sequence_cancel(NULL);
    tare_chat_format_retain(NULL), tare_chat_format_release(NULL);
    tare_chat_retain(NULL), tare_chat_release(NULL);
    tare_embedder_retain(NULL), tare_embedder_release(NULL), tare_embedder_cancel(NULL);
    tare_speaker_retain(NULL), tare_speaker_release(NULL), tare_speaker_cancel(NULL);
    tare_sequence_set_progress(NULL, NULL, NULL);
    tare_tokenizer_free_tokens(NULL, NULL), tare_tokenizer_free_text(NULL, NULL);
    cr_expect_eq(tare_chat_format_end_token(NULL), TARE_NO_TOKEN);
}

Test(models, checkpoints_and_values) {
    tare_checkpoint *checkpoint;
    const char *bytes = read_file(path), *name = "token_embd.weight";
    REFUSES(tare_checkpoint_open(runtime, P(path), P(&checkpoint), E));
    REFUSES(tare_checkpoint_open_memory(runtime, FILES, P(&checkpoint), E));
    OK(tare_checkpoint_open(runtime, path, &checkpoint, &error));
    GIVES_NOTHING(tare_checkpoint_runtime(P(checkpoint)));
    GIVES_NOTHING(tare_checkpoint_tensor(P(checkpoint), N(0U)));
    GIVES_NOTHING(tare_checkpoint_find_tensor(P(checkpoint), P(name)));
    GIVES_NOTHING(tare_checkpoint_metadata(P(checkpoint), NULL));
    tare_graph *graph;
    tare_tensor weight;
    OK(tare_graph_create(runtime, &graph, &error));
    REFUSES(tare_checkpoint_weight(P(checkpoint), P(name), P(graph), P(&weight), E));
    OK(tare_graph_status(graph, &error));
    tare_graph_release(graph);

    const tare_value *value = tare_checkpoint_metadata(checkpoint, NULL);
    GIVES_NOTHING(tare_value_kind_of(P(value)));
    GIVES_NOTHING(tare_value_name(P(value)));
    GIVES_NOTHING(tare_value_count(P(value)));
    GIVES_NOTHING(tare_value_item(P(value), N(0U)));
    GIVES_NOTHING(tare_value_integer(P(value), 0));
    GIVES_NOTHING(tare_value_real(P(value), 0));
    GIVES_NOTHING(tare_value_string(P(value), NULL));
    tare_checkpoint_release(checkpoint);
}

#define MESSAGE P((&(tare_message){N(TARE_ROLE_USER), P("cat"), 3}))
#define FORMAT SIZED(tare_chat_format_options, .template_text = CHAT_TEMPLATE)

Test(models, tokenizers_and_formats) {
    tare_tokenizer *tokenizer;
    REFUSES(tare_tokenizer_open(runtime, P(path), P(&tokenizer), E));
    OK(tare_tokenizer_open(runtime, path, &tokenizer, &error));
    tare_token *tokens;
    uint64_t count;
    uint32_t byte_count;
    GIVES_NOTHING(tare_tokenizer_describe(P(tokenizer)));
    GIVES_NOTHING(tare_tokenizer_bytes(P(tokenizer), N(5), &byte_count));
    cr_expect_not_null(tare_tokenizer_bytes(tokenizer, 5, NULL));
    GIVES_NOTHING(tare_tokenizer_is_control(P(tokenizer), N(START)));
    GIVES_NOTHING(tare_tokenizer_chat_template(P(tokenizer)));
    REFUSES(tare_tokenizer_encode(P(tokenizer), P("cat"), 3, N(0U), P(&tokens), P(&count), E));
    char *text;
    REFUSES(tare_tokenizer_decode(P(tokenizer), P(&(tare_token){N(5)}), N(UINT64_C(1)), N(0U),
                                  P(&text), P(&count), E));
    REFUSES(tare_tokenizer_encode_segments(P(tokenizer),
                                           P((&(tare_text_segment){P("cat"), 3, N(0U)})), 1, N(0U),
                                           P(&tokens), P(&count), E));
    tare_chat_format *format;
    REFUSES(tare_chat_format_create(P(tokenizer), FORMAT, P(&format), E));
    OK(tare_chat_format_create(tokenizer, FORMAT, &format, &error));
    REFUSES(tare_chat_format_encode(P(format), MESSAGE, 1, N(0U), P(&tokens), P(&count), E));
    tare_chat_format_release(format);
    tare_tokenizer_release(tokenizer);
}

#define SPOILED_MODEL                                                                              \
    SIZED(tare_model_options, .context_tokens = N(32U), .cache_type = N(TARE_TYPE_F32),            \
          .flags = N(0U), .task = N(TARE_TASK_GENERATE), .weight_type = N(TARE_TYPE_NONE),         \
          .sequence_count = N(1U), .pins = (tare_pin[]){{"*", P("cpu")}, {0}})

Test(models, models) {
    const char *bytes = read_file(path);
    REFUSES(tare_model_open(runtime, P(path), SPOILED_MODEL, P(&model), E));
    REFUSES(tare_model_open_memory(runtime, FILES, NULL, P(&model), E));
    OK(tare_model_open(runtime, path, NULL, &model, &error));
    GIVES_NOTHING(tare_model_describe(P(model)));
    GIVES_NOTHING(tare_model_runtime(P(model)));
    GIVES_NOTHING(tare_model_tokenizer(P(model)));
    GIVES_NOTHING(tare_model_metadata(P(model), NULL));
    GIVES_NOTHING(tare_model_plan(P(model)));
    REFUSES(tare_model_max_context(P(model), P(&(uint32_t){0}), E));
    REFUSES(tare_model_min_budget(P(model), N(0U), P(&(uint64_t){0}), E));
    REFUSES(tare_model_load(P(model), SIZED(tare_load_options, .flags = N(0U)), E));
}

#define SPOILED_REPLY                                                                              \
    SIZED(tare_reply_options, .flags = N(0U), .stop_token_count = N(1U),                           \
          .stop_tokens = P(&(tare_token){5}), .choice_count = N(1U))

static tare_sequence *begun_sequence(void) {
    tare_sequence *sequence;
    OK(tare_model_open(runtime, path,
                       MODEL(.context_tokens = 32, .session_count = 2, .sequence_count = 2,
                             .flags = TARE_MODEL_TRACED),
                       &model, &error));
    OK(tare_sequence_open(model, &sequence, &error));
    OK(tare_sequence_evaluate(sequence, TOKENS, 2, 1, &error));
    return sequence;
}

Test(models, contexts_and_sequences) {
    tare_sequence *sequence = begun_sequence(), *other;
    tare_context *context;
    REFUSES(tare_context_open(P(model), P(&context), E));
    context = tare_sequence_context(sequence);
    REFUSES(tare_context_trace(P(context), NULL, NULL, E));
    REFUSES(tare_context_add_sequence(P(context), P(&other), E));
    REFUSES(tare_context_evaluate(
        P(context), P((&(tare_evaluation){P(sequence), TOKENS, COUNT(2), N(1U)})), N(1U), E));
    REFUSES(tare_sequence_open(P(model), P(&other), E));
    REFUSES(tare_sequence_copy(P(sequence), P(&other), E));
    GIVES_NOTHING(tare_sequence_context(P(sequence)));
    GIVES_NOTHING(tare_sequence_model(P(sequence)));
    GIVES_NOTHING(tare_sequence_length(P(sequence)));
    GIVES_NOTHING(tare_sequence_room(P(sequence)));
    GIVES_NOTHING(tare_sequence_tokens(P(sequence)));
    GIVES_NOTHING(tare_sequence_logits(P(sequence), N(0U)));
    REFUSES(tare_sequence_rewind(P(sequence), N(0U), E));
    const char *saved = test_text("%s/saved", test_folder());
    OK(tare_sequence_save(sequence, saved, &error));
    REFUSES(tare_sequence_save(P(sequence), P(saved), E));
    REFUSES(tare_sequence_restore(P(sequence), P(saved), E));
    REFUSES(tare_sequence_evaluate(P(sequence), TOKENS, COUNT(2), N(1U), E));
    REFUSES(tare_sequence_top(P(sequence), N(0U), P(&(tare_choice){0}), N(1U), E));
    REFUSES(tare_sequence_score(P(sequence), TOKENS, COUNT(2), P(&(float){0}), E));
    REFUSES(tare_sequence_set_sampling(P(sequence), SIZED(tare_sampling_options, .seed = 1), E));
    REFUSES(tare_sequence_sample(P(sequence), N(0U), P(&(tare_token){0}), E));
    REFUSES(tare_sequence_prompt_tokens(P(sequence), TOKENS, COUNT(2), SPOILED_REPLY, E));
    REFUSES(tare_sequence_prompt(P(sequence), P("cat"), 3, SPOILED_REPLY, E));
    cr_expect(tare_sequence_length(sequence) == 2 && tare_sequence_logits(sequence, 0),
              "a call that is refused changes nothing");
    const tare_piece *piece;
    OK(tare_sequence_prompt(sequence, "cat", 3, SPOILED_REPLY, &error));
    REFUSES(tare_sequence_next(P(sequence), P(&piece), E));
    tare_sequence_release(sequence);
}

Test(models, chats) {
    tare_sequence *sequence = begun_sequence();
    tare_chat_format *format;
    tare_chat *chat;
    OK(tare_chat_format_create(tare_model_tokenizer(model), FORMAT, &format, &error));
    REFUSES(tare_chat_open(P(sequence), format, P(&chat), E));
    OK(tare_chat_open(sequence, format, &chat, &error));
    OK(tare_chat_add(chat, MESSAGE, &error));
    GIVES_NOTHING(tare_chat_message_count(P(chat)));
    GIVES_NOTHING(tare_chat_message(P(chat), N(0U)));
    REFUSES(tare_chat_add(P(chat), MESSAGE, E));
    REFUSES(tare_chat_rewind(P(chat), N(0U), E));
    REFUSES(tare_chat_prompt(P(chat), (&(tare_message){N(TARE_ROLE_USER), P("cat"), 3}),
                             SPOILED_REPLY, E));
    cr_expect_eq(tare_chat_message_count(chat), 1, "a call that is refused changes nothing");
    const tare_piece *piece;
    OK(tare_chat_prompt(chat, NULL, SPOILED_REPLY, &error));
    REFUSES(tare_chat_next(P(chat), P(&piece), E));
    tare_chat_release(chat);
    tare_chat_format_release(format);
    tare_sequence_release(sequence);
}

Test(models, embedders) {
    OK(tare_model_open(runtime, path, MODEL(.task = TARE_TASK_EMBED, .context_tokens = 8), &model,
                       &error));
    tare_embedder *embedder;
    REFUSES(tare_embedder_open(P(model),
                               SIZED(tare_embedder_options, .flags = N(0U),
                                     .pooling = N(TARE_POOLING_MEAN), .scaling = N(0)),
                               P(&embedder), E));
    OK(tare_embedder_open(model, NULL, &embedder, &error));
    GIVES_NOTHING(tare_embedder_describe(P(embedder)));
    float *vectors = test_memory(2 * sizeof(float) * tare_embedder_describe(embedder)->width);
    tare_token *tokens = test_memory(8 * sizeof *tokens);
    uint32_t count;
    REFUSES(tare_embedder_embed(P(embedder), P(&(const char *){P("cat")}), NULL, 1, P(vectors), E));
    REFUSES(tare_embedder_tokenize(P(embedder), P("cat"), 3, P(tokens), P(&count), NULL, E));
#define TEXTS P(embedder), TOKENS, P(&(uint32_t){N(2U)}), 1, P(vectors), E
    REFUSES(tare_embedder_embed_tokens(TEXTS));
    REFUSES(tare_embedder_states(TEXTS));
    tare_embedder_release(embedder);
}

static int32_t ignore_audio(void *context, const tare_audio *audio) {
    (void)context, (void)audio;
    return 0;
}

Test(models, speakers) {
    OK(tare_model_open(runtime, QUICK, NULL, &model, &error));
    GIVES_NOTHING(tare_speech_sample_rate(P(model)));
    GIVES_NOTHING(tare_speech_voice(P(model), N(0U)));
    GIVES_NOTHING(tare_speech_stage_name(N(TARE_SPEECH_FINE)));
    tare_plan *plan;
    REFUSES(tare_speech_plan_stage(P(model), N(TARE_SPEECH_FINE), P(&plan), E));
    tare_speaker *speaker;
    REFUSES(tare_speaker_open(P(model), P(&speaker), E));
    OK(tare_speaker_open(model, &speaker, &error));
    REFUSES(tare_speaker_set_voice(P(speaker), TINY_VOICE, E));
    REFUSES(
        tare_speaker_say(P(speaker), P("Hi."), 3, SIZED(tare_speech_options, .flags = N(0U)), E));
    const tare_audio *audio;
    OK(tare_speaker_say(speaker, "Hi.", 3, NULL, &error));
    REFUSES(tare_speaker_next(P(speaker), P(&audio), E));
    REFUSES(tare_speaker_stream(P(speaker), P(ignore_audio), NULL, E));
    tare_speaker_release(speaker);
}
