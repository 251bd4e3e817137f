#include "tests/models/harness.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Runtimes ---- */

struct logged logged;

static void record(void *context, tare_log_level level, const char *message) {
    (void)context;
    if (level != TARE_LOG_DEBUG)
        snprintf(level == TARE_LOG_WARNING ? logged.warning : logged.info, sizeof logged.info, "%s",
                 message);
}

tare_runtime *open_runtime(uint64_t budget_bytes) {
    const tare_budget budget = {"host", budget_bytes ? budget_bytes : UINT64_C(1) << 40};
    tare_runtime *runtime;
    OK(tare_runtime_create(OPTIONS(tare_runtime_options, .thread_count = 2, .budget_count = 1,
                                   .budgets = &budget, .allocator = &watched_allocator,
                                   .log = record),
                           &runtime, &error));
    return runtime;
}

tare_status try_model(const char *path, uint64_t budget_bytes, const tare_model_options *options,
                      tare_model **model) {
    tare_runtime *runtime = open_runtime(budget_bytes);
    tare_status status = tare_model_open(runtime, path, options, model, &error);
    tare_runtime_release(runtime);
    return status;
}

tare_model *open_model(const char *path, uint64_t budget_bytes, const tare_model_options *options) {
    tare_model *model;
    OK(try_model(path, budget_bytes, options, &model));
    return model;
}

tare_sequence *open_sequence(const char *path, const tare_model_options *options) {
    tare_model *model = open_model(path, 0, options);
    tare_sequence *sequence;
    OK(tare_sequence_open(model, &sequence, &error));
    tare_model_release(model);
    return sequence;
}

/* ---- Files ---- */

size_t file_bytes(const char *path) {
    struct stat status;
    cr_assert_eq(stat(path, &status), 0, "%s is missing", path);
    return status.st_size;
}

char *read_file(const char *path) {
    char *bytes = test_memory(file_bytes(path) + 1);
    FILE *file = fopen(path, "rb");
    cr_assert_eq(fread(bytes, file_bytes(path), 1, file), 1);
    fclose(file);
    return bytes;
}

static const char *write_bytes(const char *folder, const char *name, const void *data,
                               size_t bytes) {
    return test_file(test_text("%s/%s", strrchr(folder, '/') + 1, name), data, bytes);
}

void write_file(const char *folder, const char *name, const char *text) {
    write_bytes(folder, name, text, strlen(text));
}

static const char *new_folder(const char *config) {
    static unsigned count;
    const char *folder = test_text("%s/%u", test_folder(), ++count);
    write_file(folder, "config.json", config);
    return folder;
}

const char *fixture(const char *name) {
    return test_text(TARE_SOURCE_DIR "/tests/models/fixtures/%s", name);
}

static const char *link_file(const char *folder, const char *original, const char *name) {
    cr_assert_eq(
        symlink(test_text("%s/%s", fixture(original), name), test_text("%s/%s", folder, name)), 0);
    return folder;
}

static const char *linked_folder(const char *original, const char *config) {
    const char *folder = link_file(new_folder(config), original, "model.safetensors");
    return link_file(folder, original, "tokenizer.json");
}

const char *with_tokenizer(const char *folder) {
    return link_file(folder, "llama", "tokenizer.json");
}

const char *with_config(const char *folder, const char *config_name) {
    return linked_folder(folder,
                         read_file(test_text("%s/%s.json", fixture("configs"), config_name)));
}

const char *with_settings(const char *folder, const char *members) {
    const char *config = read_file(test_text("%s/config.json", fixture(folder)));
    int open_bytes = (int)(strrchr(config, '}') - config);
    return linked_folder(folder, test_text("%.*s, %s}", open_bytes, config, members));
}

const char *with_text_replaced(const char *name, const char *text, const char *replacement) {
    size_t count = file_bytes(fixture(name));
    char *bytes = read_file(fixture(name));
    char *found = memmem(bytes, count, text, strlen(text));
    cr_assert(found && strlen(text) == strlen(replacement));
    for (; found && *replacement; replacement++)
        *found++ = *replacement;
    return write_bytes(new_folder("{}"), name, bytes, count);
}

struct hollow_file {
    FILE *stream;
    uint64_t data_bytes;
};

/* `sizes` are the members of config.json that each family names in its own way. */
static const char *begin_hollow(struct hollow_file *file, const char *sizes, const char *settings) {
    const char *folder =
        new_folder(test_text("{%s%s%s}", sizes, settings ? "," : "", settings ? settings : ""));
    *file = (struct hollow_file){.stream = fopen(test_text("%s/model.safetensors", folder), "wb")};
    cr_assert(file->stream && fseek(file->stream, 8, SEEK_SET) == 0);
    return folder;
}

/* `columns` is 0 for a vector. */
static void declare(struct hollow_file *file, const char *name, uint64_t rows, uint64_t columns) {
    uint64_t first = file->data_bytes;
    file->data_bytes += 2 * rows * (columns ? columns : 1);
    fprintf(file->stream,
            "%c\"%s\":{\"dtype\":\"F16\",\"shape\":[%" PRIu64 "%s],\"data_offsets\":[%" PRIu64
            ",%" PRIu64 "]}",
            first ? ',' : '{', name, rows, columns ? test_text(",%" PRIu64, columns) : "", first,
            file->data_bytes);
}

static void end_hollow(const struct hollow_file *file) {
    FILE *stream = file->stream;
    fprintf(stream, "%*s", (int)(64 - ftell(stream) % 64), "}");
    uint64_t header_bytes = (uint64_t)ftell(stream) - 8;
    rewind(stream);
    cr_assert(fwrite(&header_bytes, 8, 1, stream) == 1 &&
              ftruncate(fileno(stream), (off_t)(8 + header_bytes + file->data_bytes)) == 0 &&
              fclose(stream) == 0);
}

/* A weight and, if `bias` is not 0, a bias of that length. A list of them ends with a null name. */
struct part {
    const char *name;
    uint64_t rows, columns, bias;
};
#define PARTS(...) ((const struct part[]){__VA_ARGS__, {NULL, 0, 0, 0}})

static struct part plain(const char *name, uint64_t rows, uint64_t columns) {
    return (struct part){name, rows, columns, 0};
}

static struct part biased(const char *name, uint64_t rows, uint64_t columns) {
    return (struct part){name, rows, columns, rows};
}

static struct part transposed(const char *name, uint64_t rows, uint64_t columns) {
    return (struct part){name, columns, rows, rows};
}

/* Parts without rows are left out. */
static void declare_parts(struct hollow_file *file, const char *prefix, const struct part *part) {
    for (; part->name; part++) {
        if (part->rows)
            declare(file, test_text("%s%s.weight", prefix, part->name), part->rows, part->columns);
        if (part->bias)
            declare(file, test_text("%s%s.bias", prefix, part->name), part->bias, 0);
    }
}

/* What config.json calls the width, feed-forward width, layers, heads and context. */
static const char *const LONG_KEYS[] = {"hidden_size", "intermediate_size", "num_hidden_layers",
                                        "num_attention_heads", "max_position_embeddings"};
static const char *const SHORT_KEYS[] = {"n_embd", "n_inner", "n_layer", "n_head", "n_positions"};

static const char *write_hollow(struct hollow s, const char *type, const char *const *keys,
                                const char *layers, const struct part *layer,
                                const struct part *rest) {
    const uint64_t values[] = {s.width, s.feed_forward, s.layers, s.heads, s.context};
    const char *sizes = test_text("\"model_type\":\"%s\"", type);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        sizes = test_text("%s,\"%s\":%" PRIu64, sizes, keys[i], values[i]);
    struct hollow_file file;
    const char *folder = begin_hollow(&file, sizes, s.settings);
    for (unsigned number = 0; number < s.layers; number++)
        declare_parts(&file, test_text("%s.%u.", layers, number), layer);
    declare_parts(&file, "", rest);
    end_hollow(&file);
    return folder;
}

const char *hollow_model(struct hollow s) {
    const uint64_t w = s.width, f = s.feed_forward;
    const struct part *layer = PARTS(
        plain("input_layernorm", w, 0), plain("post_attention_layernorm", w, 0),
        plain("self_attn.q_proj", w, w), plain("self_attn.k_proj", w, w),
        plain("self_attn.v_proj", w, w), plain("self_attn.o_proj", w, w),
        plain("mlp.gate_proj", f, w), plain("mlp.up_proj", f, w), plain("mlp.down_proj", w, f));
    return write_hollow(s, "llama", LONG_KEYS, "model.layers", layer,
                        PARTS(plain("model.embed_tokens", s.lacks_embedding ? 0 : s.vocabulary, w),
                              plain("lm_head", s.lacks_head ? 0 : s.vocabulary, w),
                              plain("model.norm", w, 0)));
}

static const char *hollow_with_positions(struct hollow s, const char *type, uint64_t key_width,
                                         struct part (*matrix)(const char *, uint64_t, uint64_t)) {
    const uint64_t w = s.width, f = s.feed_forward;
    return write_hollow(
        s, type, SHORT_KEYS, "h",
        PARTS(biased("ln_1", w, 0), biased("ln_2", w, 0),
              matrix("attn.c_attn", w + 2 * key_width, w), matrix("attn.c_proj", w, w),
              matrix("mlp.c_fc", f, w), matrix("mlp.c_proj", w, f)),
        PARTS(plain("wte", s.vocabulary, w), plain("wpe", s.context, w), biased("ln_f", w, 0)));
}

const char *hollow_gpt2(struct hollow s) {
    return hollow_with_positions(s, "gpt2", s.width, transposed);
}

const char *hollow_starcoder(struct hollow s) {
    return hollow_with_positions(s, "gpt_bigcode", s.width / s.heads, biased);
}

const char *hollow_gptj(struct hollow s) {
    const uint64_t w = s.width, f = s.feed_forward;
    return write_hollow(s, "gptj", SHORT_KEYS, "h",
                        PARTS(biased("ln_1", w, 0), plain("attn.q_proj", w, w),
                              plain("attn.k_proj", w, w), plain("attn.v_proj", w, w),
                              plain("attn.out_proj", w, w), biased("mlp.fc_in", f, w),
                              biased("mlp.fc_out", w, f)),
                        PARTS(plain("wte", s.vocabulary, w), biased("ln_f", w, 0),
                              biased("lm_head", s.vocabulary, w)));
}

const char *hollow_neox(struct hollow s) {
    const uint64_t w = s.width, f = s.feed_forward;
    return write_hollow(
        s, "gpt_neox", LONG_KEYS, "layers",
        PARTS(biased("input_layernorm", w, 0), biased("post_attention_layernorm", w, 0),
              biased("attention.query_key_value", 3 * w, w), biased("attention.dense", w, w),
              biased("mlp.dense_h_to_4h", f, w), biased("mlp.dense_4h_to_h", w, f)),
        PARTS(plain("embed_in", s.vocabulary, w), biased("final_layer_norm", w, 0),
              plain("embed_out", s.vocabulary, w)));
}

struct expected read_expected(const char *name) {
    const uint32_t *counts = (void *)read_file(test_text("%s/%s.bin", fixture("expected"), name));
    struct expected e = {
        .token_count = counts[0], .row_count = counts[1], .logit_count = counts[2]};
    e.tokens = (const void *)(counts + 3);
    e.log_probabilities = (const void *)(e.tokens + e.token_count);
    e.row_positions = (const void *)(e.log_probabilities + e.token_count - 1);
    e.logits = (const void *)(e.row_positions + e.row_count);
    return e;
}
