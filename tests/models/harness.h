/* What the tests of models share. Every helper ends the test if it fails. */
#ifndef TARE_TESTS_MODELS_HARNESS_H
#define TARE_TESTS_MODELS_HARNESS_H

#include "tests/common.h"

#include <tare/models.h>

#define MODEL(...) OPTIONS(tare_model_options, __VA_ARGS__)
#define REPLY(...) OPTIONS(tare_reply_options, __VA_ARGS__)
#define SAMPLING(...) OPTIONS(tare_sampling_options, __VA_ARGS__)

/* The tokens that the fixtures' tokenizer has beside text. */
enum { START = 297, END = 298, END_OF_TEXT = 299 };

/* ---- Runtimes, whose allocator and log are watched ---- */

/* The last message of each level. */
extern struct logged {
    char warning[1024];
    char info[1024];
} logged;

/* A budget of 0 is ample. */
tare_runtime *open_runtime(uint64_t budget_bytes);
tare_status try_model(const char *path, uint64_t budget_bytes, const tare_model_options *options,
                      tare_model **model);
tare_model *open_model(const char *path, uint64_t budget_bytes, const tare_model_options *options);
/* The sequence holds the only reference to its model. */
tare_sequence *open_sequence(const char *path, const tare_model_options *options);

/* ---- Files. Paths and contents last until end_test, which each suite has as its `fini`. ---- */

const char *fixture(const char *name);
size_t file_bytes(const char *path);
/* With a zero byte after it. */
char *read_file(const char *path);
/* A fixture's folder with another config.json: one of configs/, or its own with members added. */
const char *with_config(const char *folder, const char *config_name);
const char *with_settings(const char *folder, const char *members);
/* A copy of a fixture's file, with the first `text` replaced by as many other bytes. */
const char *with_text_replaced(const char *name, const char *text, const char *replacement);
/* Adds to a folder that one of these made. */
void write_file(const char *folder, const char *name, const char *text);

/* A LLaMA folder without a tokenizer, whose weights are zeros that take no room on disk. */
struct hollow {
    uint64_t vocabulary, width, feed_forward, layers, heads, context;
    bool lacks_embedding, lacks_head;
    const char *settings; /* more members for config.json */
};
const char *hollow_model(struct hollow shape);
/* The same for GPT-2, whose matrices are stored transposed, and whose head is its embedding. */
const char *hollow_gpt2(struct hollow shape);
const char *hollow_starcoder(struct hollow shape);
const char *hollow_gptj(struct hollow shape);
const char *hollow_neox(struct hollow shape);
/* Gives a hollow folder the fixtures' tokenizer, and returns it. */
const char *with_tokenizer(const char *folder);

/* What transformers computes, from scripts/make_model_fixtures.py. */
struct expected {
    uint32_t token_count, row_count, logit_count;
    const tare_token *tokens;
    const float *log_probabilities;
    const int32_t *row_positions;
    const float *logits;
};
struct expected read_expected(const char *name);

#endif
