/* Chat formats. An input is two bytes that limit a first rendering, and then texts
 * with a zero byte between them: a template, its variables, and messages that begin with their
 * role. */
#include "models/chat/jinja/render.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <tare/chat.h>

/* A control token that the fuzzer puts in every message, and that few templates can spell. */
#define SECRET "`^`"
enum { SECRET_TOKEN = 600, MAX_MESSAGES = 6, LIMIT_BYTES = 2 };

static const char *const NAMES[] = {"smollm", "llama-legacy", "metaspace-first"};
static tare_tokenizer *tokenizers[COUNT_OF(NAMES)];

static void set_up(void) {
    static const char config[] =
        "{\"bos_token\": \"<s>\", \"eos_token\": \"</s>\", \"added_tokens_decoder\": {"
        "\"600\": {\"content\": \"" SECRET "\", \"special\": true},"
        "\"601\": {\"content\": \"<turn>\", \"normalized\": true}}}";
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "tests/models/tokenizer/fixtures/%s/tokenizer.json", NAMES[i]);
        size_t bytes;
        uint8_t *data = fuzz_read(path, &bytes);
        const tare_memory_file files[] = {{"tokenizer.json", data, bytes},
                                          {"tokenizer_config.json", config, strlen(config)},
                                          {0}};
        struct checkpoint *checkpoint;
        FUZZ_REQUIRE(!checkpoint_open_memory(fuzz_runtime, files, CHECKPOINT_FOR_TOKENIZER,
                                             &checkpoint, &fuzz_error));
        FUZZ_REQUIRE(!tokenizer_create(checkpoint, &tokenizers[i], &fuzz_error));
        checkpoint_close(checkpoint);
        free(data);
    }
}

static void seed_template(const char *template, size_t index) {
    char input[4096];
    int bytes = snprintf(input, sizeof input, "%c\x20%s%ca=[1]%c1 [/INST] é%c2<turn>%c1B",
                         (int)index, template, 0, 0, 0, 0);
    fuzz_seed(input, bytes);
}

static void seed(void) {
    json_t *root = json_load_file("tests/models/chat/fixtures/expected.json", JSON_ALLOW_NUL, NULL);
    FUZZ_REQUIRE(root);
    const json_t *item;
    for (size_t i = 0; (item = json_array_get(json_object_get(root, "formats"), i)); i++)
        seed_template(json_string_value(json_object_get(item, "template")), i);
    for (size_t i = 0; (item = json_array_get(json_object_get(root, "snippets"), i)); i++)
        seed_template(json_string_value(json_array_get(item, 0)), i);
    json_decref(root);
}

/* The real limits take too long to reach, and are reached in too few places. False if these are. */
static bool render_briefly(const char *template, uint64_t max_steps) {
    struct work work = {.region.allocator = &fuzz_allocator,
                        .max_bytes = UINT64_MAX,
                        .max_steps = UINT64_MAX,
                        .error = &fuzz_error};
    const struct node *variables =
        parse_variables(&work, "messages = [{'role': 'user', 'content': ' é1'}] ");
    const struct node *tree = parse_template(&work, template);
    struct renderer renderer = render_begin(&work, &(struct tm){0}, 0);
    render_block(&renderer, variables);
    work.max_steps = work.steps + max_steps;
    work.max_bytes = work.region.total_bytes + 4 * max_steps;
    render_block(&renderer, tree);
    FUZZ_REQUIRE(work.depth == 0);
    if (fuzz_ok(work.status))
        FUZZ_REQUIRE(text_valid_bytes(string_text(renderer.output)) == renderer.output.count);
    region_free(&work.region);
    return tree && (!work.status || !strstr(fuzz_error.message, "takes more than the limit"));
}

static void encode(const tare_chat_format *format, const tare_tokenizer *tokenizer,
                   const char *next, const char *end, bool may_spell_secret) {
    tare_message messages[MAX_MESSAGES];
    uint32_t count = 0;
    for (; next < end && count < MAX_MESSAGES; next += strlen(next) + 1) {
        char *text;
        int bytes = asprintf(&text, "%s" SECRET, next + !!*next);
        FUZZ_REQUIRE(bytes >= 0);
        messages[count++] = (tare_message){TARE_ROLE_SYSTEM + (*next & 3), text, bytes};
    }
    tare_token *tokens;
    uint64_t token_count;
    if (!fuzz_ok(tare_chat_format_encode(format, messages, count, count % 2, &tokens, &token_count,
                                         &fuzz_error)))
        FUZZ_REQUIRE(!text_starts_with(text_of(fuzz_error.message), text_of("the text is not")));
    for (uint64_t i = 0; i < token_count; i++)
        FUZZ_REQUIRE(tare_tokenizer_bytes(tokenizer, tokens[i], NULL) &&
                     (may_spell_secret || tokens[i] != SECRET_TOKEN));
    tare_tokenizer_free_tokens(tokenizer, tokens);
    for (uint32_t i = 0; i < count; i++)
        free((char *)messages[i].text);
}

static void run(const uint8_t *data, size_t bytes) {
    if (bytes < LIMIT_BYTES)
        return;
    /* The zeros at the end stand for texts that are missing. */
    char *template = calloc(bytes, 1);
    memcpy(template, data + LIMIT_BYTES, bytes - LIMIT_BYTES);
    const char *variables = template + strlen(template) + 1;
    tare_tokenizer *tokenizer = tokenizers[data[0] % COUNT_OF(tokenizers)];
    tare_chat_format_options options = {.struct_size = sizeof options,
                                        .template_text = template,
                                        .variables = variables,
                                        .time_seconds = 1};
    tare_chat_format *format = NULL;
    if (render_briefly(template, data[0] + 64 * data[1]) &&
        fuzz_ok(tare_chat_format_create(tokenizer, &options, &format, &fuzz_error)))
        encode(format, tokenizer, variables + strlen(variables) + 1, template + bytes - LIMIT_BYTES,
               strpbrk(template, "`\\") || strpbrk(variables, "`\\"));
    tare_chat_format_release(format);
    free(template);
}

const struct fuzzer fuzzer = {seed, set_up, run, .max_input_bytes = 2048, .brief_runs = 15000};
