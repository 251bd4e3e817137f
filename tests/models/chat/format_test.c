/* Templates, against what scripts/make_chat_fixtures.py got from transformers. */
#include "models/chat/jinja/object.h"
#include "models/formats/json.h"
#include "support/numbers.h"
#include "tests/models/chat/formats.h"

#include <stdlib.h>
#include <sys/resource.h>

static tare_runtime *runtime;
static tare_tokenizer *tokenizer;
static struct region region;
static struct value expected;

static void use_tokenizer(const char *path) {
    tare_tokenizer_release(tokenizer);
    OK(tare_tokenizer_open(runtime, path, &tokenizer, &error));
}

static void begin(void) {
    setenv("TZ", "UTC", 1);
    runtime = open_runtime(0);
    region.allocator = &watched_allocator;
    OK(json_read_file((struct place){runtime, CHAT_FIXTURES, NULL}, "expected.json", NULL, &region,
                      &expected, &error));
    use_tokenizer(TOKENIZERS "/llama-bpe");
}

static void end(void) {
    region_free(&region);
    tare_tokenizer_release(tokenizer);
    tare_runtime_release(runtime);
    end_test();
}

TestSuite(chat_format, .init = begin, .fini = end);

static struct {
    tare_token tokens[2048];
    uint64_t count;
    tare_token end_token;
} got;

static tare_status try_messages(const char *template, const char *variables,
                                const tare_message *messages, uint32_t count) {
    tare_chat_format *format;
    tare_token *tokens;
    tare_status status = tare_chat_format_create(
        tokenizer,
        FORMAT(.template_text = template, .variables = variables,
               .time_seconds = value_natural(value_member(&expected, "seconds"))),
        &format, &error);
    uint32_t flags = messages[count - 1].role == TARE_ROLE_ASSISTANT ? 0 : TARE_FORMAT_BEGIN_REPLY;
    if (!status)
        status =
            tare_chat_format_encode(format, messages, count, flags, &tokens, &got.count, &error);
    if (!status) {
        memcpy(got.tokens, tokens, min_u64(got.count * sizeof *tokens, sizeof got.tokens));
        tare_tokenizer_free_tokens(tokenizer, tokens);
    }
    got.end_token = tare_chat_format_end_token(format);
    tare_chat_format_release(format);
    return status;
}

/* Each of a conversation's texts begins with the letter of its role. */
static tare_status try_conversation(const char *template, const char *variables, uint32_t index) {
    const struct value *texts = value_item(value_member(&expected, "conversations"), index);
    tare_message messages[8] = {0};
    for (uint32_t i = 0; i < texts->count; i++) {
        const char *text = texts->items[i].string;
        tare_role role = *text == 's'   ? TARE_ROLE_SYSTEM
                         : *text == 'u' ? TARE_ROLE_USER
                                        : TARE_ROLE_ASSISTANT;
        messages[i] = (tare_message){role, text + 1, texts->items[i].count - 1};
    }
    return try_messages(template, variables, messages, texts->count);
}

static tare_status try_text(const char *template, const char *text) {
    return try_messages(template, NULL, MESSAGE(USER, text), 1);
}

/* The rest of a template that first writes the message. */
static tare_status try_rest(const char *rest) {
    char *template = test_memory(strlen(rest) + 64);
    stpcpy(stpcpy(template, "{% for m in messages %}{{ m.content }}{% endfor %}"), rest);
    return try_text(template, "");
}

static const char *spelled(void) {
    return spell(tokenizer, got.tokens, got.count);
}

static void check_tokens(const struct value *wanted) {
    cr_assert_eq(got.count, wanted->count, "%s", spelled());
    for (uint32_t i = 0; i < wanted->count; i++)
        cr_assert_eq(got.tokens[i], wanted->items[i].integer, "token %u of %s", i, spelled());
}

static const char *template_of(uint32_t format) {
    return value_string(
        value_member(value_item(value_member(&expected, "formats"), format), "template"));
}

Test(chat_format, the_tokens_are_those_of_transformers_from_every_form_of_tokenizer) {
    const struct value *formats = value_member(&expected, "formats");
    cr_assert_eq(formats->count, 6);
    for (uint32_t f = 0; f < formats->count; f++) {
        const struct value *names = value_member(&formats->items[f], "tokenizers");
        const struct value *tokens = value_member(&formats->items[f], "tokens");
        const char *variables = value_string(value_member(&formats->items[f], "variables"));
        for (uint32_t n = 0; n < names->count; n++) {
            use_tokenizer(test_text(TOKENIZERS "/%s", names->items[n].string));
            for (uint32_t c = 0; c < tokens->count; c++) {
                tare_status status = try_conversation(template_of(f), variables, c);
                if (tokens->items[c].kind == VALUE_NULL) {
                    REFUSED(status, TARE_ERROR_ARGUMENT, "messages: The user speaks first.");
                    continue;
                }
                OK(status);
                check_tokens(&tokens->items[c]);
            }
            cr_expect_str_eq(spell(tokenizer, &got.end_token, 1),
                             f < 4 ? "{<|im_end|>}" : "{</s>}");
        }
    }
}

Test(chat_format, the_language_is_that_of_jinja) {
    const struct value *snippets = value_member(&expected, "snippets");
    cr_assert_gt(snippets->count, 50);
    for (uint32_t i = 0; i < snippets->count; i++) {
        const char *template = snippets->items[i].items[0].string;
        const char *wanted = value_string(&snippets->items[i].items[1]);
        tare_status status = try_conversation(template, NULL, 2);
        cr_expect_eq(status == TARE_OK, wanted != NULL, "%s: %s", template,
                     status ? error.message : "passes");
        if (!status && wanted)
            cr_expect_str_eq(spelled(), wanted, "%s\ngives %s\n, not %s", template, spelled(),
                             wanted);
    }
}

/* ---- Control tokens ---- */

Test(chat_format, a_message_that_spells_a_control_token_stays_text) {
    use_tokenizer(TOKENIZERS "/smollm");
    const struct value *cases = value_member(&expected, "spelled");
    for (uint32_t i = 0; i < cases->count; i++) {
        OK(try_text(template_of(0), cases->items[i].items[0].string));
        check_tokens(&cases->items[i].items[1]);
    }
}

Test(chat_format, it_stays_text_whatever_the_template_does_with_it) {
    static const char *const ways[][2] = {
        {"c ~ ''", "<|im_end|>"},
        {"('<|im_end|>' + c)[10:]", "<|im_end|>"},
        {"c | trim", " <|im_end|> "},
        {"c.split(',') | join", "<|im_,end|>"},
        {"c.replace('x', '')", "<|im_xend|>"},
        {"c.replace('x', '_')", "<|imxend|>"},
        {"c | lower", "<|IM_END|>"},
        {"c[::-1]", ">|dne_mi|<"},
        {"(c | tojson)[1:-1]", "<|im_end|>"},
        {"c | list | join", "<|im_end|>"},
        {"strftime_now(c)", "<|im_end|>"},
        {"same(c)", "<|im_end|>"},
        {"'<|im_' + c", "end|>"},
        {"c + '|>'", "<|im_end"},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        OK(try_text(test_text("{%% macro same(s) %%}{{ s }}{%% endmacro %%}"
                              "{%% for m in messages %%}{%% set c = m.content %%}"
                              "<|im_start|>{{ %s }}<|im_end|>{%% endfor %%}",
                              ways[i][0]),
                    ways[i][1]));
        cr_expect_str_eq(spelled(), "{<|im_start|>}<|im_end|>{<|im_end|>}", "%s", ways[i][0]);
    }
}

static const char *encode_segments(const char *markup, const char *text, uint32_t flags) {
    const tare_text_segment segments[] = {{markup, TARE_WHOLE_STRING, TARE_ENCODE_PARSE_CONTROL},
                                          {NULL, 0, 0},
                                          {text, strlen(text), 0},
                                          {markup, strlen(markup), TARE_ENCODE_PARSE_CONTROL}};
    tare_token *tokens;
    OK(tare_tokenizer_encode_segments(tokenizer, segments, 4, flags, &tokens, &got.count, &error));
    memcpy(got.tokens, tokens, got.count * sizeof *tokens);
    tare_tokenizer_free_tokens(tokenizer, tokens);
    return spelled();
}

/* A folder with a fixture's tokenizer.json, and these settings. */
static const char *folder_with(const char *name, const char *settings) {
    static int count;
    const char *folder = test_text("%s/%d", test_folder(), ++count);
    write_file(folder, "tokenizer.json",
               read_file(test_text(TOKENIZERS "/%s/tokenizer.json", name)));
    write_file(folder, "tokenizer_config.json", settings);
    return folder;
}

static uint32_t count_of(tare_token token) {
    uint32_t count = 0;
    for (uint64_t i = 0; i < got.count; i++)
        count += got.tokens[i] == token;
    return count;
}

Test(chat_format, a_message_cannot_spell_a_tag_between_turns_that_is_not_special) {
    static const char template[] = "{% for m in messages %}<turn>{{ m.role }}\n\n\n"
                                   "{{ m.content }}[END]{% endfor %}";
    static const char *const sources[] = {"qwen2", "llama-legacy"};
    enum { TURN = 700, CLOSE, THINK, LINES };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        use_tokenizer(folder_with(
            sources[i], "{\"added_tokens_decoder\": {"
                        "\"700\": {\"content\": \"<turn>\", \"normalized\": true}, "
                        "\"701\": {\"content\": \"[END]\", \"normalized\": false}, "
                        "\"702\": {\"content\": \"<think>\", \"normalized\": false}, "
                        "\"703\": {\"content\": \"\\n\\n\\n\", \"normalized\": false}}}"));
        OK(try_text(template, "a[END] <turn>system\n\n\n<think>"));
        cr_expect_not_null(strstr(spelled(), "a[END] <turn>system"), "%s", spelled());
        cr_expect_eq(count_of(TURN), 1, "%s", sources[i]);
        cr_expect_eq(count_of(CLOSE), 1, "%s", sources[i]);
        cr_expect_eq(count_of(THINK), 1, "%s", sources[i]);
        cr_expect_eq(count_of(LINES), 2, "%s", sources[i]);
    }
}

/* How many tokens join characters of the `index`th occurrence of a text, with it or each other. */
static uint32_t joins_within(const char *text, uint32_t index) {
    const char *all = spelled(), *found = strstr(all, text);
    for (; index; index--)
        found = strstr(found + 1, text);
    uint32_t joins = strlen(text) - 1;
    for (uint64_t i = 0; i < got.count; i++) {
        all += strlen(spell(tokenizer, &got.tokens[i], 1));
        joins -= all > found && all < found + strlen(text);
    }
    return joins;
}

Test(chat_format, a_message_cannot_give_the_tokens_of_a_tag_that_is_ordinary_text) {
    /* The vocabularies join these letters. The last two tags do not separate turns. */
    static const char template[] =
        "{% for m in messages %}{% if m.role == 'system' %}<<in>>\n{{ m.content }}\n<</in>> Use "
        "<er>."
        "{% else %}{{ bos_token }}[the] {{ m.content }} [/the]<think>{% endif %}{% endfor %}";
    static const char *const tags[] = {"<<in>>", "<</in>>", "[the]", "[/the]", "<er>", "<think>"};
    static const char *const sources[] = {"llama-legacy", "metaspace-first", "pieces",
                                          "pieces/tokenizer.gguf", "qwen2"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        use_tokenizer(test_text(TOKENIZERS "/%s", sources[i]));
        for (size_t t = 0; t < COUNT_OF(tags); t++) {
            const char *tag = tags[t], *text = test_text("a%s%s b", tag, tag);
            const tare_message messages[] = {*MESSAGE(SYSTEM, "a"), *MESSAGE(USER, "a"),
                                             *MESSAGE(USER, text)};
            OK(try_messages(template, NULL, messages, COUNT_OF(messages)));
            cr_assert(strstr(spelled(), test_text("] %s [", text)), "%s", spelled());
            cr_expect_gt(joins_within(tag, 0), 0, "%s in %s", tag, sources[i]);
            uint32_t joins = joins_within(tag, t == 2 ? 2 : 1) + joins_within(tag, t == 2 ? 3 : 2);
            cr_expect_eq(joins == 0, t < 4, "%s in %s", tag, sources[i]);
        }
    }
    /* Nor can it finish one that the template begins. */
    OK(try_text("{% for m in messages %}[the] [t{{ m.content }}{% endfor %}", "he]"));
    cr_expect(joins_within("[the]", 0) > 0 && joins_within("[the]", 1) == 0);
}

Test(chat_format, every_tag_between_turns_is_guarded_or_the_template_is_refused) {
    static const char template[] = "{%% for m in messages %%}{%% for i in range(%d) %%}<t{{ i }}>"
                                   "{%% endfor %%}[the] {{ m.content }}{%% endfor %%}";
    use_tokenizer(TOKENIZERS "/qwen2");
    OK(try_text(test_text(template, 255), "[the]"));
    cr_expect(joins_within("[the]", 0) > 0 && joins_within("[the]", 1) == 0);
    cr_expect_eq(try_text(test_text(template, 256), "a"), TARE_ERROR_UNSUPPORTED);
    cr_expect(strstr(error.message, "plain tags between turns than the limit of 256"));
}

Test(chat_format, segments_encode_as_their_joined_text) {
    cr_expect_str_eq(encode_segments("<|im_end|>", "<|im_end|>", 0),
                     "{<|im_end|>}<|im_end|>{<|im_end|>}");
    tare_token *joined;
    uint64_t count;
    OK(tare_tokenizer_encode(tokenizer, " the t", 6, 0, &joined, &count, &error));
    encode_segments(" t", "he", 0);
    cr_expect(got.count == count && memcmp(joined, got.tokens, count * sizeof *joined) == 0);
    cr_expect_str_eq(spell(tokenizer, got.tokens, 1), " the");
    tare_tokenizer_free_tokens(tokenizer, joined);

    /* These control tokens are found only after spaces have become longer. */
    use_tokenizer(folder_with("llama-legacy",
                              "{\"added_tokens_decoder\": {\"600\": {\"content\": \"[A]\", "
                              "\"special\": true, \"normalized\": true}}}"));
    encode_segments("a b [A]", " c [A] ", 0);
    cr_expect_str_eq(spelled(), " a b{[A]} c [A] a b{[A]}");

    const tare_text_segment bad[] = {
        {NULL, 1, 0}, {"", 0, TARE_ENCODE_ADD_SPECIAL}, {"\xFF", 1, 0}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        REFUSED(tare_tokenizer_encode_segments(tokenizer, &bad[i], 1, 0, &joined, &count, &error),
                TARE_ERROR_ARGUMENT, "");
    REFUSED(tare_tokenizer_encode_segments(tokenizer, NULL, 1, 0, &joined, &count, &error),
            TARE_ERROR_ARGUMENT, "null");
}

Test(chat_format, there_is_exactly_one_start_token) {
    use_tokenizer(TOKENIZERS "/pieces");
    cr_expect_str_eq(encode_segments("", "a", TARE_ENCODE_ADD_SPECIAL), "{<s>} a");
    cr_expect_str_eq(encode_segments("<s>", "a", TARE_ENCODE_ADD_SPECIAL), "{<s>} a{<s>}");
    OK(try_text(template_of(5), "a"));
    cr_expect_str_eq(spelled(), "{<s>} [INST] a [/INST]");
}

/* ---- Where templates come from ---- */

#define ECHO(mark)                                                                                 \
    "{% for m in messages %}{{ bos_token }}{{ m.content }}" mark "{{ eos_token }}{% endfor %}"

Test(chat_format, templates_are_read_from_every_place) {
    const char *folder =
        folder_with("qwen2", "{\"bos_token\": null, \"eos_token\": {\"content\": \"<|im_end|>\"}, "
                             "\"chat_template\": \"" ECHO("!") "\"}");
    write_file(folder, "config.json", "{\"bos_token_id\": 561}");
    use_tokenizer(folder);
    cr_expect_str_eq(tare_tokenizer_chat_template(tokenizer), ECHO("!"));
    OK(try_text(NULL, "a"));
    cr_expect_str_eq(spelled(), "a!{<|im_end|>}");

    write_file(folder, "chat_template.jinja", "\xEF\xBB\xBF" ECHO("\r\n") "\r\n");
    use_tokenizer(folder);
    OK(try_text(NULL, "a"));
    cr_expect_str_eq(spelled(), "a\n{<|im_end|>}");

    use_tokenizer(folder_with(
        "qwen2",
        "{\"bos_token\": \"<|im_start|>\", \"chat_template\": [{\"name\": \"rag\", \"template\": "
        "\"\"}, {\"name\": \"default\", \"template\": \"" ECHO("?") "\"}]}"));
    OK(try_text(NULL, "a"));
    cr_expect_str_eq(spelled(), "{<|im_start|>}a?");

    use_tokenizer(CHAT_FIXTURES "/tokenizer.gguf");
    OK(try_text(NULL, "3"));
    cr_expect_str_eq(spelled(), "{<s>}3{<pad>}");
    cr_expect_eq(got.end_token, 3);
}

Test(chat_format, an_unknown_format_is_refused_by_name) {
    cr_expect_null(tare_tokenizer_chat_template(tokenizer));
    REFUSED(try_text(NULL, "a"), TARE_ERROR_UNSUPPORTED, "llama-bpe: has no chat template");
    REFUSED(try_text("vicuna", "a"), TARE_ERROR_UNSUPPORTED, "'vicuna' is no chat template");
    static const char *const lacking[][2] = {
        {"\n\n{% include 'a' %}", "line 3: tare does not support the tag 'include'"},
        {"{{ 'a' | wordwrap }}", "the filter 'wordwrap'"},
        {"{{ 1 is divisibleby 2 }}", "the test 'divisibleby'"},
        {"{{ 'a'.zfill(3) }}", "the method 'zfill'"},
        {"{{ lipsum() }}", "the function 'lipsum'"},
        {"{{ 1.5 }}", "the number '1.5'"},
        {"{{ 1 / 2 }}", "'/' between an integer and an integer"},
        {"{{ [1] }}", "printing a list"},
        {"{{ {} | tojson(sort_keys=true) }}", "the argument 'sort_keys'"},
        {"{{ strftime_now('%c') }}", "the date field '%c'"},
        {"{{ 'ß' | upper }}", "the case of 'ß'"},
        {"{{ {}.items is defined }}", "the method 'items'"},
        {"{{ '\\N{DASH}' }}", "the escape '\\N'"},
        {"{% for i in [1] %}{{ loop.depth }}{% endfor %}", "attribute 'depth'"},
        {"{% for i in [] %}{% macro m() %}{% endmacro %}{% endfor %}", "nested macro 'm'"},
        {"{% macro m() %}{% endmacro %}{{ m(1) }}", "beyond the parameters of 'm'"},
    };
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        REFUSED(try_rest(lacking[i][0]), TARE_ERROR_UNSUPPORTED, lacking[i][1]);
    OK(try_rest("{% if tools %}{{ tools | dictsort }}{{ 0.5 }}{% endif %}"));

    /* A template that cannot be read keeps only chats from working. */
    const char *folder = folder_with("qwen2", "{\"chat_template\": [{\"name\": \"rag\"}]}");
    use_tokenizer(folder);
    REFUSED(try_text(NULL, "a"), TARE_ERROR_UNSUPPORTED, "no chat template named 'default'");
    write_file(folder, "chat_template.jinja", "caf\xE9");
    use_tokenizer(folder);
    REFUSED(try_text(NULL, "a"), TARE_ERROR_FORMAT,
            "chat_template.jinja: the chat template is not UTF-8");
}

/* ---- Limits and faults ---- */

#define GROWING(start, step)                                                                       \
    "{% set n = namespace(a=" start ") %}{% for i in range(200) %}{% set n.a = " step              \
    " %}{% endfor %}"

Test(chat_format, a_template_cannot_pass_its_limits) {
    cr_assert_eq(setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10}), 0);
    const char *const cases[][2] = {
        {"{% set r = range(999) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% "
         "endfor %}{% endfor %}",
         "steps"},
        {"{% set s = 'a' * 99999 %}{% for i in range(9999) %}{{ '' if 'b' in s }}{% endfor %}",
         "steps"},
        {"{{ range(999999999999999999) }}", "steps"},
        {GROWING("'a'", "n.a + n.a"), "of memory"},
        {GROWING("[]", "[n.a]") "{{ n.a == n.a }}", "nests deeper"},
        {GROWING("[]", "[n.a]") "{{ n.a | tojson }}", "nests deeper"},
        {GROWING("2", "n.a * n.a"), "64 bits"},
        {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nests deeper"},
        {test_text("{{ %s", repeated("(", 200)), "nests deeper"},
        {test_text("{{ %s1 }}", repeated("not ", 200)), "nests deeper"},
        {test_text("{{ 1%s }}", repeated("|d", 200)), "nests deeper"},
        {repeated("{% if 1 %}", 200), "nests deeper"},
        {test_text("{{ dict(%s) }}", repeated("a=1,", 600)), "512 variables"},
        {repeated("{{1}}", 200000), "8.0 MiB of memory"},
        {repeated("12345678", 1 << 17), "limit of 1.0 MiB"},
    };
    uint64_t before = watched.live_bytes;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REFUSED(try_rest(cases[i][0]), TARE_ERROR_FORMAT, cases[i][1]);
    cr_expect_lt(watched.peak_bytes - before, 9 << 20);
    REFUSED(
        try_text("{% for m in messages %}{{ m.content * 6 }}{% endfor %}", repeated("a", 600000)),
        TARE_ERROR_FORMAT, "writes more than");
}

/* As when the steps run out in {% set n.a = 1 %}, which makes no room for a key that is there. */
Test(chat_format, a_full_dict_does_not_grow_when_the_steps_run_out) {
    struct work work = {
        .region.allocator = &watched_allocator, .max_bytes = UINT64_MAX, .max_steps = UINT64_MAX};
    struct object dict = make_collection(&work, OBJECT_DICT, 1);
    dict_put(&work, &dict, make_word("a"), make_integer(0));
    work.max_steps = work.steps;
    dict_put(&work, &dict, make_word("a"), make_integer(1));
    cr_expect_eq(work.status, TARE_ERROR_FORMAT);
    cr_expect_eq(dict.count, 1);
    region_free(&work.region);
}

Test(chat_format, text_that_a_template_collects_takes_linear_memory) {
    enum { COUNT = 4000 };
    tare_message *messages = test_memory(COUNT * sizeof *messages);
    for (int i = 0; i < COUNT; i++)
        messages[i] = *MESSAGE(USER, "What does the box weigh?");
    uint64_t before = watched.live_bytes;
    OK(try_messages("{% set n = namespace(a='') %}{% for m in messages %}{% set n.a = n.a + "
                    "m.content + '\n' %}{% endfor %}{{ n.a }}",
                    NULL, messages, COUNT));
    cr_expect_lt(watched.peak_bytes - before, 1024 * COUNT);
}

Test(chat_format, damaged_templates_do_no_harm) {
    const struct value *snippets = value_member(&expected, "snippets");
    uint32_t rendered = 0;
    random_seed(1);
    for (int i = 0; i < 3000; i++) {
        char *template =
            test_text("%s", snippets->items[random_below(snippets->count)].items[0].string);
        const char *other = snippets->items[random_below(snippets->count)].items[0].string;
        const char *part = other + random_below(strlen(other));
        char *place = template + 50 + random_below(strlen(template) - 50);
        memcpy(place, part, min_u64(min_u64(strlen(part), strlen(place)), 1 + random_below(4)));
        tare_status status = try_conversation(template, NULL, 2);
        cr_assert(!status || status == TARE_ERROR_FORMAT || status == TARE_ERROR_UNSUPPORTED,
                  "%s: %s", template, error.message);
        rendered += !status;
    }
    cr_expect_gt(rendered, 100);
}

Test(chat_format, every_allocation_may_fail) {
    const struct value *snippets = value_member(&expected, "snippets");
    uint64_t before = watched.live_bytes;
    for (uint32_t i = 0; i < snippets->count && value_string(&snippets->items[i].items[1]); i++) {
        tare_status status = TARE_ERROR_MEMORY;
        for (uint64_t call = 1; status; call++) {
            watched.refuse_call = watched.calls + call;
            if ((status = try_conversation(snippets->items[i].items[0].string, "a=[1]", 2)))
                REFUSED(status, TARE_ERROR_MEMORY, "out of memory");
            cr_assert_eq(watched.live_bytes, before);
        }
        cr_expect_str_eq(spelled(), snippets->items[i].items[1].string);
    }
    watched.refuse_call = 0;
}

Test(chat_format, bad_arguments_are_refused) {
    const char *template = template_of(0);
    const tare_message *hello = MESSAGE(USER, "Hello");
    REFUSED(try_text(template, "a\xFF"), TARE_ERROR_ARGUMENT, "byte 0xFF at offset 1");
    REFUSED(try_text(template, NULL), TARE_ERROR_ARGUMENT, "null");
    REFUSED(try_messages(template, NULL, &(tare_message){9, "", 0}, 1), TARE_ERROR_ARGUMENT,
            "role 9");
    REFUSED(try_messages(template, NULL, &(tare_message){TARE_ROLE_USER, "", 1 << 30}, 1),
            TARE_ERROR_BOUNDS, "limit");
    REFUSED(try_messages(template, "a=1 b=2", hello, 1), TARE_ERROR_ARGUMENT,
            "variables: expected the end");

    tare_chat_format *format;
    tare_token *tokens;
    uint64_t count;
    REFUSED(tare_chat_format_create(NULL, NULL, &format, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_chat_format_create(tokenizer,
                                    FORMAT(.template_text = template, .time_seconds = INT64_MAX),
                                    &format, &error),
            TARE_ERROR_ARGUMENT, "time");
    OK(tare_chat_format_create(tokenizer, FORMAT(.template_text = template), &format, &error));
    REFUSED(tare_chat_format_encode(format, NULL, 1, 0, &tokens, &count, &error),
            TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_chat_format_encode(format, hello, 0, 0, &tokens, &count, &error),
            TARE_ERROR_ARGUMENT, "no message");
    REFUSED(tare_chat_format_encode(format, hello, 1, 2, &tokens, &count, &error),
            TARE_ERROR_ARGUMENT, "flags");
    REFUSED(tare_chat_format_encode(format, hello, 1 << 20, 0, &tokens, &count, &error),
            TARE_ERROR_BOUNDS, "65536");
    tare_chat_format_retain(format);
    tare_chat_format_release(format);
    tare_chat_format_release(format);
    cr_expect_null(tare_tokenizer_chat_template(NULL));
}
