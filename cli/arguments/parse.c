/* Turning the words of a command line into arguments, or into a message that helps. */
#include "cli/arguments/options.h"
#include "cli/commands/commands.h"
#include "support/error.h"
#include "support/numbers.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* What getopt_long returns, beside letters. */
enum { POSITIONAL = 1, FIRST_LONG = 256 };

struct parser {
    struct arguments *arguments;
    bool given[MAX_OPTIONS];
};

/* Whether so many insertions, deletions or replacements turn one word into the other. */
static bool is_similar(const char *a, const char *b, int edits) {
    for (; *a && *a == *b; b++)
        a++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    return edits > 0 && (is_similar(a + 1, b, edits - 1) || is_similar(a, b + 1, edits - 1) ||
                         is_similar(a + 1, b + 1, edits - 1));
}

static tare_status set_command(struct arguments *arguments, const char *word, tare_error *error) {
    const char *similar = NULL;
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(word, command->name) == 0) {
            arguments->command = command;
            return TARE_OK;
        }
        if (is_similar(word, command->name, similar ? 1 : 2))
            similar = command->name;
    }
    if (similar)
        return fail(error, TARE_ERROR_ARGUMENT, "unknown command '%s'; did you mean '%s'?", word,
                    similar);
    return fail(error, TARE_ERROR_ARGUMENT, "unknown command '%s'", word);
}

static tare_status take_positional(struct arguments *arguments, const char *word,
                                   tare_error *error) {
    const struct command *command = arguments->command;
    if (!command && strcmp(word, "help") == 0)
        arguments->help = true;
    else if (!command)
        return set_command(arguments, word, error);
    else if (command->takes_model && !arguments->model)
        arguments->model = word;
    else if (command->takes_plugin && !arguments->plugin)
        arguments->plugin = word;
    else
        return fail(error, TARE_ERROR_ARGUMENT, "unexpected argument '%s'%s", word,
                    command->groups & GROUP_TEXT ? "; give text in quotes after -p" : "");
    return TARE_OK;
}

static const struct option_row *find_option(int code) {
    if (code >= FIRST_LONG)
        return &options[code - FIRST_LONG];
    for (int i = 0; code && i < option_count; i++)
        if (options[i].letter == code)
            return &options[i];
    return NULL;
}

static tare_status unknown_option(const char *word, tare_error *error) {
    char name[MAX_NAME_BYTES];
    word += strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    for (int edits = 1; edits <= 2; edits++)
        for (int i = 0; i < option_count; i++)
            if (is_similar(name, options[i].name, edits) || strstr(name, options[i].name) == name)
                return fail(error, TARE_ERROR_ARGUMENT, "unknown option --%s; did you mean --%s?",
                            name, options[i].name);
    return fail(error, TARE_ERROR_ARGUMENT, "unknown option --%s", name);
}

/* `code` is what getopt_long returned, and `word` what it read last. */
static tare_status take(struct parser *parser, int code, const char *word, tare_error *error) {
    if (code == POSITIONAL)
        return take_positional(parser->arguments, optarg, error);
    bool refused = code == '?' || code == ':';
    const struct option_row *option = find_option(refused ? optopt : code);
    if (!option && optopt)
        return fail(error, TARE_ERROR_ARGUMENT, "unknown option -%c", optopt);
    if (!option)
        return unknown_option(word, error);
    if (refused)
        return fail(error, TARE_ERROR_ARGUMENT, "--%s %s value", option->name,
                    option->value_name ? "needs a" : "takes no");
    parser->given[option - options] = true;
    tare_error wanted;
    if (option_set(option, optarg, parser->arguments, &wanted) != TARE_OK)
        return fail(error, TARE_ERROR_ARGUMENT, "--%s takes %s, and got '%.80s'", option->name,
                    wanted.message, optarg);
    return TARE_OK;
}

/* Goes on after a mistake, since --json may still follow, and keeps the first. */
static tare_status take_all(struct parser *parser, int count, char **words, tare_error *error) {
    struct option longs[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 3] = "-:";
    char *next_letter = strchr(letters, '\0');
    for (int i = 0; i < option_count; i++) {
        bool has_value = options[i].value_name != NULL;
        longs[i] = (struct option){options[i].name, has_value, NULL, FIRST_LONG + i};
        if (options[i].letter)
            *next_letter++ = options[i].letter;
        if (options[i].letter && has_value)
            *next_letter++ = ':';
    }
    tare_status status = TARE_OK;
    for (int code; (code = getopt_long(count, words, letters, longs, NULL)) != -1;)
        if (take(parser, code, words[optind - 1], status ? NULL : error) != TARE_OK)
            status = TARE_ERROR_ARGUMENT;
    /* What follows "--". */
    for (int i = optind; i < count && status == TARE_OK; i++)
        status = take_positional(parser->arguments, words[i], error);
    return status;
}

static tare_status check_whole(const struct parser *parser, tare_error *error) {
    const struct arguments *arguments = parser->arguments;
    const struct command *command = arguments->command;
    if (!command)
        return fail(error, TARE_ERROR_ARGUMENT, "no command was given");
    for (int i = 0; i < option_count; i++)
        if (parser->given[i] && !command_takes(command, options[i].group))
            return fail(error, TARE_ERROR_ARGUMENT, "%s has no option --%s", command->name,
                        options[i].name);
    if (command->takes_model && !arguments->model)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "%s needs a model: a GGUF file, a Hugging Face folder or hf:OWNER/NAME",
                    command->name);
    if (command->takes_plugin && !arguments->plugin)
        return fail(error, TARE_ERROR_ARGUMENT, "%s needs a plugin: a name such as cpu, or a path",
                    command->name);
    if (arguments->prompt && arguments->file)
        return fail(error, TARE_ERROR_ARGUMENT, "give either -p or -f, not both");
    if (command->needs_text && !arguments->prompt && !arguments->file)
        return fail(error, TARE_ERROR_ARGUMENT, "%s needs -p TEXT or -f FILE", command->name);
    if (arguments->keep && !arguments->shift)
        return fail(error, TARE_ERROR_ARGUMENT, "--keep needs --shift");
    for (const char *const *name = arguments->devices.items; *name; name++)
        for (const char *const *other = arguments->exclusions.items; *other; other++)
            if (strcmp(*name, *other) == 0)
                return fail(error, TARE_ERROR_ARGUMENT, "%s is both named and excluded", *name);
    if (!arguments->prefill && !arguments->decode)
        return fail(error, TARE_ERROR_ARGUMENT, "--prefill and --decode cannot both be 0");
    return TARE_OK;
}

tare_status arguments_parse(int count, char **words, struct arguments *arguments,
                            tare_error *error) {
    *arguments = (struct arguments){.max_tokens = NOT_GIVEN, .seed = NOT_GIVEN, .temperature = -1};
    for (int i = 0; i < option_count; i++)
        if (options[i].preset)
            option_set(&options[i], options[i].preset, arguments, NULL);

    struct parser parser = {.arguments = arguments};
    tare_error mistake;
    tare_status status = take_all(&parser, count, words, &mistake);
    if (status == TARE_OK && !arguments->help && !arguments->version)
        status = check_whole(&parser, &mistake);
    if (status == TARE_OK)
        return TARE_OK;
    const struct command *command = arguments->command;
    return fail(error, status, "%s (see tare %s%s--help)", mistake.message,
                command ? command->name : "", command ? " " : "");
}
