#include "tests/models/harness.h"

#include "support/memory.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

tare_error error;
struct watch watch;

void check_status(tare_status got, tare_status wanted, const char *words, const char *call) {
    /* Criterion sends a message for each assertion that it sees, which is slow in a loop. */
    if (got != wanted || (got && (error.status != got || !strstr(error.message, words))))
        cr_assert_fail("%s gave status %d (%s), not %d (%s)", call, got, got ? error.message : "",
                       wanted, words);
}

/* ---- Runtimes ---- */

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    struct watch *watched = context;
    void *memory = NULL;
    if (watched && (++watched->calls == watched->refuse_call || watched->refuse_all))
        return NULL;
    if (posix_memalign(&memory, alignment < 16 ? 16 : alignment, bytes) == 0 && watched)
        watched->live_bytes += bytes;
    return memory;
}

static void release(void *context, void *memory, uint64_t bytes) {
    if (context)
        ((struct watch *)context)->live_bytes -= bytes;
    free(memory);
}

static void record(void *context, tare_log_level level, const char *message) {
    (void)context;
    if (level != TARE_LOG_DEBUG)
        snprintf(level == TARE_LOG_WARNING ? watch.warning : watch.info, sizeof watch.info, "%s",
                 message);
}

tare_runtime *open_runtime(uint64_t budget_bytes) {
    static const tare_allocator allocator = {&watch, allocate, release};
    const tare_budget budget = {"host", budget_bytes ? budget_bytes : UINT64_C(1) << 40};
    tare_runtime *runtime;
    OK(tare_runtime_create(OPTIONS(tare_runtime_options, .thread_count = 2, .budget_count = 1,
                                   .budgets = &budget, .allocator = &allocator, .log = record),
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

static const tare_allocator unwatched = {NULL, allocate, release};
static struct region kept = {.allocator = &unwatched};
static char scratch[] = TARE_BUILD_DIR "/scratch-XXXXXX";
static unsigned folder_count;

void *test_memory(size_t bytes) {
    void *memory = region_allocate(&kept, bytes, 1);
    if (!memory)
        abort();
    return memory;
}

__attribute__((format(printf, 1, 2))) static char *print(const char *format, ...) {
    char *text = test_memory(PATH_MAX);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, PATH_MAX, format, arguments);
    va_end(arguments);
    return text;
}

static size_t file_bytes(const char *path) {
    struct stat status;
    cr_assert_eq(stat(path, &status), 0, "%s is missing", path);
    return status.st_size;
}

static char *read_file(const char *path) {
    char *bytes = test_memory(file_bytes(path) + 1);
    FILE *file = fopen(path, "rb");
    cr_assert_eq(fread(bytes, file_bytes(path), 1, file), 1);
    fclose(file);
    return bytes;
}

static void write_bytes(const char *path, const char *bytes, size_t count) {
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(bytes, count, 1, file) == 1 && fclose(file) == 0);
}

void write_file(const char *folder, const char *name, const char *text) {
    write_bytes(print("%s/%s", folder, name), text, strlen(text));
}

static const char *new_folder(const char *config) {
    cr_assert(folder_count++ || mkdtemp(scratch));
    const char *folder = print("%s/%u", scratch, folder_count);
    cr_assert_eq(mkdir(folder, 0700), 0);
    write_file(folder, "config.json", config);
    return folder;
}

const char *fixture(const char *name) {
    return print(TARE_SOURCE_DIR "/tests/models/fixtures/%s", name);
}

static const char *linked_folder(const char *original, const char *config) {
    const char *folder = new_folder(config);
    const char *const names[] = {"model.safetensors", "tokenizer.json"};
    for (int i = 0; i < 2; i++)
        cr_assert_eq(
            symlink(print("%s/%s", fixture(original), names[i]), print("%s/%s", folder, names[i])),
            0);
    return folder;
}

const char *with_config(const char *folder, const char *config_name) {
    return linked_folder(folder, read_file(print("%s/%s.json", fixture("configs"), config_name)));
}

const char *with_settings(const char *folder, const char *members) {
    const char *config = read_file(print("%s/config.json", fixture(folder)));
    int open_bytes = (int)(strrchr(config, '}') - config);
    return linked_folder(folder, print("%.*s, %s}", open_bytes, config, members));
}

const char *with_text_replaced(const char *name, const char *text, const char *replacement) {
    size_t count = file_bytes(fixture(name));
    char *bytes = read_file(fixture(name));
    char *found = memmem(bytes, count, text, strlen(text));
    cr_assert(found && strlen(text) == strlen(replacement));
    for (; found && *replacement; replacement++)
        *found++ = *replacement;
    const char *path = print("%s/%s", new_folder("{}"), name);
    write_bytes(path, bytes, count);
    return path;
}

/* `columns` is 0 for a vector. */
static void declare(FILE *file, uint64_t *offset, const char *name, uint64_t rows,
                    uint64_t columns) {
    uint64_t end = *offset + 2 * rows * (columns ? columns : 1);
    fprintf(file,
            "%c\"%s.weight\":{\"dtype\":\"F16\",\"shape\":[%" PRIu64
            "%s],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}",
            *offset ? ',' : '{', name, rows, columns ? print(",%" PRIu64, columns) : "", *offset,
            end);
    *offset = end;
}

const char *hollow_model(struct hollow s) {
    const char *folder = new_folder(
        print("{\"model_type\":\"llama\",\"hidden_size\":%" PRIu64 ",\"intermediate_size\":%" PRIu64
              ",\"num_hidden_layers\":%" PRIu64 ",\"num_attention_heads\":%" PRIu64
              ",\"max_position_embeddings\":%" PRIu64 "%s%s}",
              s.width, s.feed_forward, s.layers, s.heads, s.context, s.settings ? "," : "",
              s.settings ? s.settings : ""));
    const struct {
        const char *name;
        uint64_t rows, columns;
    } layer[] = {
        {"input_layernorm", s.width, 0},
        {"post_attention_layernorm", s.width, 0},
        {"self_attn.q_proj", s.width, s.width},
        {"self_attn.k_proj", s.width, s.width},
        {"self_attn.v_proj", s.width, s.width},
        {"self_attn.o_proj", s.width, s.width},
        {"mlp.gate_proj", s.feed_forward, s.width},
        {"mlp.up_proj", s.feed_forward, s.width},
        {"mlp.down_proj", s.width, s.feed_forward},
    };
    FILE *file = fopen(print("%s/model.safetensors", folder), "wb");
    cr_assert(file && fseek(file, 8, SEEK_SET) == 0);
    uint64_t offset = 0;
    for (unsigned number = 0; number < s.layers; number++)
        for (size_t i = 0; i < sizeof layer / sizeof *layer; i++)
            declare(file, &offset, print("model.layers.%u.%s", number, layer[i].name),
                    layer[i].rows, layer[i].columns);
    if (!s.lacks_embedding)
        declare(file, &offset, "model.embed_tokens", s.vocabulary, s.width);
    if (!s.lacks_head)
        declare(file, &offset, "lm_head", s.vocabulary, s.width);
    declare(file, &offset, "model.norm", s.width, 0);
    fprintf(file, "%*s", (int)(64 - ftell(file) % 64), "}");
    uint64_t header_bytes = (uint64_t)ftell(file) - 8;
    rewind(file);
    cr_assert(fwrite(&header_bytes, 8, 1, file) == 1 &&
              ftruncate(fileno(file), (off_t)(8 + header_bytes + offset)) == 0 &&
              fclose(file) == 0);
    return folder;
}

struct expected read_expected(const char *name) {
    const uint32_t *counts = (void *)read_file(print("%s/%s.bin", fixture("expected"), name));
    struct expected e = {
        .token_count = counts[0], .row_count = counts[1], .logit_count = counts[2]};
    e.tokens = (const void *)(counts + 3);
    e.log_probabilities = (const void *)(e.tokens + e.token_count);
    e.row_positions = (const void *)(e.log_probabilities + e.token_count - 1);
    e.logits = (const void *)(e.row_positions + e.row_count);
    return e;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void end_test(void) {
    if (folder_count)
        nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    region_free(&kept);
    cr_expect_eq(watch.live_bytes, 0, "tare still holds %" PRIu64 " bytes",
                 (uint64_t)watch.live_bytes);
}

/* ---- Numbers ---- */

double largest_difference(const float *a, const float *b, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = isnan(a[i] - b[i]) ? INFINITY : fmax(largest, fabs((double)a[i] - b[i]));
    return largest;
}

uint32_t random_below(uint32_t limit) {
    static unsigned short state[3] = {1, 2, 3};
    return (uint32_t)(erand48(state) * limit);
}
