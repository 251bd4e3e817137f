/* Indices out of range, weights that are not finite, and files that are cut while in use. */
#include "support/numbers.h"
#include "tests/misuse/lookup.h"
#include "tests/models/bark/speaking.h"

#include <math.h>
#include <tare/chat.h>
#include <tare/embed.h>
#include <unistd.h>

TestSuite(data, .fini = end_device_test, .timeout = 300);

static void check_indices(struct lookup lookup) {
    const int32_t wrong[] = {-1, LOOKUP_ROWS + 1, 1 << 26, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < INDEX_COUNT * COUNT_OF(wrong); i++) {
        int32_t indices[INDEX_COUNT] = {0, 0, 1};
        indices[i % INDEX_COUNT] = wrong[i / INDEX_COUNT];
        REFUSED(run_lookup(&lookup, indices), TARE_ERROR_BOUNDS, "");
        check_lookup(&lookup);
    }
    REFUSED(run_lookup(&lookup, (int32_t[]){LOOKUP_ROWS, 0, 1}), TARE_ERROR_BOUNDS, "");
    REFUSED(run_lookup(&lookup, (int32_t[]){0, LOOKUP_ROWS, 1}), TARE_ERROR_BOUNDS, "");
    OK(run_lookup(&lookup, (int32_t[]){LOOKUP_ROWS - 1, LOOKUP_ROWS - 1, LOOKUP_ROWS}));
    release_lookup(&lookup);
}

DEVICE_TEST(data, indices_out_of_range) {
    tare_runtime *runtime = open_device(device, 0);
    tare_runtime_retain(runtime);
    check_indices(open_lookup(runtime, 0));
    check_indices(open_veiled_lookup(runtime));
}

/* ---- Numbers that are not finite ---- */

/* A file's bytes, with `value` as the first element of a tensor. Of a 16-bit type it is always NaN.
 */
static const char *damaged(tare_runtime *runtime, const char *path, const char *name, float value) {
    tare_checkpoint *checkpoint;
    OK(tare_checkpoint_open(runtime, path, &checkpoint, &error));
    const tare_tensor_info *tensor = tare_checkpoint_find_tensor(checkpoint, name);
    cr_assert(tensor && tensor->type <= TARE_TYPE_BF16, "%s", name);
    char *bytes = read_file(path);
    if (tensor->type == TARE_TYPE_F32)
        memcpy(bytes + tensor->offset, &value, sizeof value);
    else
        memset(bytes + tensor->offset, 0xFF, 2);
    tare_checkpoint_release(checkpoint);
    return bytes;
}

static tare_model *open_damaged(tare_runtime *runtime, const char *path, const char *name,
                                float value, const tare_model_options *options) {
    const tare_memory_file files[] = {
        {"damaged", damaged(runtime, path, name, value), file_bytes(path)}, {0}};
    tare_model *model;
    OK(tare_model_open_memory(runtime, files, options, &model, &error));
    return model;
}

#define NUMERIC(call) REFUSED(call, TARE_ERROR_NUMERIC, "finite")

static void check_text_is_refused(tare_model *model) {
    tare_sequence *sequence;
    OK(tare_sequence_open(model, &sequence, &error));
    const tare_token tokens[] = {5, 6, 7};
    const tare_piece *piece;
    NUMERIC(tare_sequence_score(sequence, tokens, 3, (float[2]){0}, &error));
    OK(tare_sequence_prompt_tokens(sequence, tokens, 3, NULL, &error));
    NUMERIC(tare_sequence_next(sequence, &piece, &error));
    OK(tare_sequence_evaluate(sequence, tokens, 1, 1, &error));
    NUMERIC(tare_sequence_top(sequence, 0, &(tare_choice){0}, 1, &error));
    OK(tare_sequence_set_sampling(sequence, SAMPLING(.temperature = 1, .top_k = 4), &error));
    NUMERIC(tare_sequence_sample(sequence, 0, &(tare_token){0}, &error));

    tare_chat_format *format;
    tare_chat *chat;
    OK(tare_chat_format_create(tare_model_tokenizer(model),
                               OPTIONS(tare_chat_format_options, .template_text = CHAT_TEMPLATE),
                               &format, &error));
    OK(tare_chat_open(sequence, format, &chat, &error));
    OK(tare_chat_prompt(chat, &(tare_message){TARE_ROLE_USER, "a", 1}, NULL, &error));
    NUMERIC(tare_chat_next(chat, &piece, &error));
    tare_chat_release(chat);
    tare_chat_format_release(format);
    tare_sequence_release(sequence);
    tare_model_release(model);
}

/* Each of these feeds products that round their input to 8 bits, which must not make it finite. */
DEVICE_TEST(data, text_from_a_weight_that_is_not_finite) {
    const char *names[] = {"output_norm.weight", "blk.0.attn_norm.weight", "blk.0.ffn_norm.weight"};
    tare_runtime *runtime = open_device(device, 0);
    bool is_card = strcmp(device, "vulkan0") == 0; /* where each model takes long to load */
    for (size_t i = 0; i < (is_card ? 2 : 2 * COUNT_OF(names)); i++)
        check_text_is_refused(open_damaged(runtime, fixture("quantised-small.gguf"),
                                           names[i % COUNT_OF(names)], i % 2 ? INFINITY : NAN,
                                           MODEL(.context_tokens = 600, .cache_type = TARE_TYPE_F32,
                                                 .batch_tokens = is_card ? 1 : 4)));
    tare_runtime_release(runtime);
}

Test(data, embeddings_from_a_weight_that_is_not_finite) {
    tare_runtime *runtime = open_device("cpu", 0);
    tare_model *model =
        open_damaged(runtime, fixture("quantised-small.gguf"), "blk.0.ffn_norm.weight", NAN,
                     MODEL(.context_tokens = 8, .task = TARE_TASK_EMBED));
    tare_embedder *embedder;
    OK(tare_embedder_open(model, NULL, &embedder, &error));
    float *vector = test_memory(tare_embedder_describe(embedder)->width * sizeof *vector);
    NUMERIC(tare_embedder_embed(embedder, &(const char *){"a"}, NULL, 1, vector, &error));
    NUMERIC(tare_embedder_states(embedder, &(tare_token){5}, &(uint32_t){1}, 1, vector, &error));
    tare_embedder_release(embedder);
    tare_model_release(model);
    tare_runtime_release(runtime);
}

Test(data, speech_from_a_weight_that_is_not_finite) {
    const char *names[] = {"semantic.layernorm_final.weight",
                           "coarse_acoustics.layernorm_final.weight",
                           "fine_acoustics.layernorm_final.weight"};
    const char *path = bark_fixture("tiny/pytorch_model.bin");
    tare_runtime *runtime = open_device("cpu", 0);
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        const char *weights = test_text("%s/pytorch_model.bin", QUICK);
        cr_assert_eq(unlink(weights), 0);
        test_file(weights + strlen(test_folder()) + 1, damaged(runtime, path, names[i / 2], NAN),
                  file_bytes(path));
        tare_model *model;
        tare_speaker *speaker;
        OK(tare_model_open(runtime, weights, NULL, &model, &error));
        OK(tare_speaker_open(model, &speaker, &error));
        OK(tare_speaker_say(speaker, "Hello.", 6, i % 2 ? GREEDY : NULL, &error));
        const tare_audio *audio;
        tare_status status;
        while (!(status = tare_speaker_next(speaker, &audio, &error)) && audio)
            cr_assert_eq(audio->sample_count, 0);
        NUMERIC(status);
        tare_speaker_release(speaker);
        tare_model_release(model);
    }
    tare_runtime_release(runtime);
}

/* ---- Files that are cut ---- */

static struct cut {
    const char *path;
    int reports_left;
} cut;

static int32_t cut_in_time(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done, (void)total;
    return cut.reports_left-- == 0 ? truncate(cut.path, 0) : 0;
}

static tare_model *open_copy(tare_runtime *runtime) {
    const char *original = fixture("mistral.gguf");
    cut.path = test_file("model.gguf", read_file(original), file_bytes(original));
    tare_model *model;
    OK(tare_model_open(runtime, cut.path, MODEL(.context_tokens = 8, .batch_tokens = 1), &model,
                       &error));
    return model;
}

static float score_and_release(tare_model *model) {
    tare_sequence *sequence;
    float score;
    OK(tare_sequence_open(model, &sequence, &error));
    OK(tare_sequence_score(sequence, (tare_token[]){5, 6}, 2, &score, &error));
    /* Saving reads the file again, to tell the model from others. */
    tare_status status = tare_sequence_save(sequence, test_text("%s.saved", cut.path), &error);
    REFUSED(status, file_bytes(cut.path) ? TARE_OK : TARE_ERROR_FILE, "has been cut");
    tare_sequence_release(sequence);
    tare_model_release(model);
    return score;
}

Test(data, without_mmap_a_file_may_be_cut_at_any_moment) {
    tare_runtime *runtime = open_device("cpu", TARE_RUNTIME_NO_MMAP);
    float score = score_and_release(open_copy(runtime));
    int reports = 0;
    for (;; reports++) {
        tare_model *model = open_copy(runtime);
        cut.reports_left = reports;
        tare_status status =
            tare_model_load(model, OPTIONS(tare_load_options, .progress = cut_in_time), &error);
        if (!status) {
            cr_assert_eq(file_bytes(cut.path), 0);
            cr_expect_eq(score_and_release(model), score);
            break;
        }
        REFUSED(status, TARE_ERROR_FILE, "has been cut");
        tare_model_release(model);
    }
    cr_expect_gt(reports, 10);
    tare_runtime_release(runtime);
}

Test(data, with_mmap_a_file_may_be_cut_until_it_is_loaded) {
    tare_runtime *runtime = open_device("cpu", 0);
    tare_model *model = open_copy(runtime);
    cr_assert_eq(truncate(cut.path, (off_t)file_bytes(cut.path) - 64), 0);
    REFUSED(tare_model_load(model, NULL, &error), TARE_ERROR_FILE, "has been cut");
    tare_model_release(model);
    tare_runtime_release(runtime);
}
