/* Names from files and devices stay text in all that the command and the libraries write. */
#include "support/numbers.h"
#include "support/plain.h"
#include "tests/cli/spawn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <tare/models.h>
#include <termios.h>
#include <unistd.h>

TestSuite(names, .init = sandbox_enter, .fini = sandbox_leave);

/* Markup, quotes, both kinds of escape sequence, a new line, and a change of direction. */
#define TEXT "Zé<b>&\"'\\\x1B[2J\xC2\x9B\x7F\n\xE2\x80\xA8\xE2\x80\xAE\xE2\x81\xA7"
#define NAME TEXT "\xFF"
#define IN_JSON "Zé<b>&\\\"'\\\\\\u001b[2J\\u009b\\u007f\\n\\u2028\\u202e\\u2067"
#define SPELLED "Zé<b>&\"'\\\\x1b[2J\\x9b\\x7f\\x0a\\u2028\\u202e\\u2067"
#define BLANKED "Zé<b>&\"'\\ [2J      "

static void expect_plain(const char *text) {
    json_t *checked = json_string(text);
    cr_expect(checked, "not UTF-8: %s", text);
    json_decref(checked);
    static const char *const active[] = {"\x1B",         "\x7F",         "\xC2\x9B",
                                         "\xE2\x80\xA8", "\xE2\x80\xAE", "\xE2\x81\xA7"};
    for (size_t i = 0; i < COUNT_OF(active); i++)
        cr_expect_null(strstr(text, active[i]), "%zu is in %s", i, text);
}

static void expect_shown(const char *text, const char *words) {
    expect_plain(text);
    cr_expect(strstr(text, words), "%s is not in %s", words, text);
}

static struct outcome plain(struct outcome outcome) {
    expect_plain(outcome.output);
    expect_plain(outcome.messages);
    return outcome;
}

#define CHECK_FAILURE(words, ...)                                                                  \
    do {                                                                                           \
        check_failure(plain(TARE(__VA_ARGS__)), 1, words);                                         \
        struct outcome outcome = plain(TARE(__VA_ARGS__, "--json"));                               \
        cr_assert_not_null(outcome.json);                                                          \
        check_failure(outcome, 1, words);                                                          \
    } while (0)

static void write_text(const char *path, const char *text) {
    file_write(path, text, strlen(text));
}

static void copy_replacing(const char *from, const char *to, const char *old, const char *new) {
    size_t bytes;
    char *data = file_read(from, &bytes);
    char *found = memmem(data, bytes, old, strlen(old));
    cr_assert(found && strlen(new) == strlen(old));
    memcpy(found, new, strlen(old));
    file_write(to, data, bytes);
}

/* The folder "model", each of whose tokens but the first is TEXT and its number. */
static void write_model(void) {
    file_copy(FIXTURE("llama/config.json"), "model/config.json");
    file_copy(FIXTURE("llama/model.safetensors"), "model/model.safetensors");
    FILE *file = fopen("model/tokenizer.json", "we");
    fputs("{\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false}, "
          "\"model\": {\"vocab\": {\"a\": 0}, \"merges\": []}, \"added_tokens\": [",
          file);
    for (int i = 1; i < 300; i++)
        fprintf(file, "%s{\"id\": %d, \"content\": \"%s\\u200f%d\"}", i > 1 ? "," : "", i, IN_JSON,
                i);
    fputs("]}", file);
    fclose(file);
}

Test(names, of_a_model) {
    const char *path = file_copy(FIXTURE("llama.gguf"), NAME ".gguf");
    expect_shown(plain(TARE("plan", path, "--html", "page")).output, SPELLED "\uFFFD.gguf\n");
    const char *page = file_read("page", NULL);
    expect_shown(page, "<h1>Zé&#60;b&#62;&#38;&#34;&#39;\\\\x1b[2J\\x9b\\x7f\\x0a\\u2028\\u202e");
    cr_expect_null(strstr(page, "é<"));
    result_of(plain(TARE("plan", path, "--json")));
    CHECK_FAILURE(BLANKED "?", "run", path, "--restore", path);
    CHECK_FAILURE(BLANKED "?", "plan", "./absent " NAME);
}

Test(names, of_an_architecture) {
    copy_replacing(FIXTURE("llama.gguf"), "model.gguf", "llama", "\xFF\x1B\xC2\x9Bx");
    CHECK_FAILURE("\"?  x\"", "plan", "model.gguf");
    write_model();
    write_text("model/config.json", "{\"model_type\": \"" IN_JSON "\"}");
    CHECK_FAILURE(BLANKED, "plan", "./model");
}

Test(names, of_a_tensor) {
    static const char header[] =
        "{\"" IN_JSON "\": {\"dtype\": \"F32\", \"shape\": [2], \"data_offsets\": [0, 4]}}";
    char file[8 + sizeof header - 1 + 4] = {(char)(sizeof header - 1)};
    memcpy(file + 8, header, sizeof header);
    write_model();
    file_write("model/model.safetensors", file, sizeof file);
    CHECK_FAILURE(BLANKED, "plan", "./model");
}

Test(names, of_tokens) {
    write_model();
    const char *text = "a" TEXT "\u200F7";
    expect_shown(plain(TARE("score", "./model", "-p", text)).output, "\"" IN_JSON "\\u200f7\"\n");
    write_text("model/tokenizer.json", "{\"model\": {\"vocab\": {\"" IN_JSON "\": -1}}}");
    CHECK_FAILURE(BLANKED, "tokenize", "./model", "-p", "a");
}

#define GREEDY "-n", "2", "--temp", "0", "--ignore-eos"

/* Prose keeps its lines, and the direction marks that Arabic and Hebrew need. It loses isolates. */
#define PROSE "Zé<b>&\"'\\\\x1b[2J\\x9b\\x7f\n\\u2028\\u202e\u200F"

Test(names, in_generated_text) {
    write_model();
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY | O_CLOEXEC);
    struct termios settings;
    cr_assert(tcgetattr(screen, &settings) == 0);
    cfmakeraw(&settings);
    cr_assert(tcsetattr(screen, TCSANOW, &settings) == 0);
    cr_assert_eq(SPAWN(WORDS("run", "./model", "-p", "a", GREEDY), .output = screen).status, 0);
    char shown[1024] = "";
    cr_assert_gt(read(terminal, shown, sizeof shown - 1), 0);
    expect_shown(shown, PROSE);
    close(screen);
    close(terminal);

    /* A pipe and JSON get the exact text. */
    cr_expect(strstr(TARE("run", "./model", "-p", "a", GREEDY).output, TEXT));
    const json_t *result = result_of(plain(TARE("run", "./model", "-p", "a", GREEDY, "--json")));
    cr_expect(strstr(string_at(result, "text"), TEXT));

    write_text("input", "a\n");
    write_text("model/chat_template.jinja", "{% for m in messages %}{{ m.content }}{% endfor %}");
    expect_shown(SPAWN(WORDS("chat", "./model", GREEDY), .input = "input").output, PROSE);
    expect_shown(SPAWN(WORDS("chat", "./model", GREEDY, "--json"), .input = "input").output,
                 IN_JSON);
}

Test(names, in_what_a_template_raises) {
    write_model();
    write_text("input", "a\n");
    write_text("model/chat_template.jinja", "{{ raise_exception('" IN_JSON "') }}");
    copy_replacing("model/chat_template.jinja", "model/chat_template.jinja", "\\\"'", "\"\\'");
    check_failure(plain(SPAWN(WORDS("chat", "./model"), .input = "input")), 2, BLANKED);
}

Test(names, of_voices) {
    static const char *const files[] = {"config.json", "generation_config.json",
                                        "pytorch_model.bin", "tokenizer.json"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        file_copy(text_of("%s/%s", FIXTURE("../bark/fixtures/tiny"), files[i]),
                  text_of("bark/%s", files[i]));
    write_text("bark/speaker_embeddings_path.json",
               "{\"" IN_JSON "\": {\"semantic_prompt\": \"a.npy\", \"coarse_prompt\": \"b.npy\", "
               "\"fine_prompt\": \"c.npy\"}}");
    cr_expect_str_eq(TARE("speak", "./bark", "--voices").output, SPELLED "\n");
    const json_t *voices =
        member(result_of(plain(TARE("speak", "./bark", "--voices", "--json"))), "voices");
    cr_expect_str_eq(json_string_value(json_array_get(voices, 0)), SPELLED);
    check_failure(plain(TARE("speak", "./bark", "--voice", "b", "-p", "a", "-o", "a.wav")), 2,
                  BLANKED);
}

static const char *set_up_plugin(const char *device) {
    char folder[4096];
    file_copy(PLUGIN, "plugins/libtare-" NAME ".so");
    setenv("TARE_PLUGIN_PATH", realpath("plugins", folder), 1);
    setenv("NAMED_TEXT", NAME, 1);
    setenv("NAMED_DEVICE", device, 1);
    return device;
}

Test(names, of_plugins_and_devices) {
    const char *device = set_up_plugin("named0"), *model = FIXTURE("llama");
    struct outcome listed = TARE("devices");
    expect_shown(listed.output, "named0     " SPELLED "\uFFFD (pool");
    expect_shown(listed.messages, "tare: " BLANKED "?\n");
    result_of(plain(TARE("devices", "--json")));
    result_of(plain(TARE("plan", model, "--device", device, "--html", "page", "--json")));
    expect_shown(file_read("page", NULL), device);
    result_of(plain(TARE("run", model, "--device", device, GREEDY, "--trace", "trace", "--json")));
    expect_shown(file_read("trace", NULL), "\"named0\"");
    json_t *trace = json_load_file("trace", 0, NULL);
    cr_expect_not_null(trace);
    json_decref(trace);
}

/* It would be a key in JSON, an item of --device, and part of a file's name in the cache. */
Test(names, of_a_device_must_be_letters_and_digits) {
    set_up_plugin(NAME);
    expect_shown(plain(TARE("devices")).output, "passed over: its device 0 is malformed");
    result_of(plain(TARE("run", FIXTURE("llama"), GREEDY, "--json")));
}

static void keep_message(void *context, tare_log_level level, const char *message) {
    (void)level;
    *(const char **)context = text_of("%s", message);
}

Test(names, in_the_errors_and_the_log_of_the_libraries) {
    const char *logged = NULL;
    tare_runtime_options options = {sizeof options, .log = keep_message, .log_context = &logged};
    tare_runtime *runtime;
    tare_model *model;
    tare_error error;
    cr_assert_eq(tare_runtime_create(&options, &runtime, &error), TARE_OK);
    cr_expect_eq(tare_model_open(runtime, NAME, NULL, &model, &error), TARE_ERROR_FILE);
    expect_shown(error.message, BLANKED "?");
    tare_runtime_log(runtime, TARE_LOG_WARNING, NAME);
    cr_expect_str_eq(logged, BLANKED "?");
    tare_runtime_release(runtime);
}

/* Jansson is the judge of what is UTF-8. Two bytes and their length decide a character's form. */
Test(names, are_made_plain_whatever_their_bytes) {
    for (uint32_t i = 0; i < 3 << 16; i++) {
        char given[] = {(char)(i >> 8), (char)i, '\x80', '\x80', 0}, made[sizeof given];
        given[2 + (i >> 16)] = 0;
        make_plain(memcpy(made, given, sizeof given));
        json_t *before = json_string(given), *after = json_string(made);
        if (!after || (*given != '?' && given[1] != '?' && !before != !!strchr(made, '?')))
            cr_assert_fail("at %x", i);
        json_decref(before);
        json_decref(after);
    }
}
