/* --help, printed from the tables of commands and options. */
#include "cli/arguments/options.h"
#include "cli/commands/commands.h"

#include <stdio.h>
#include <string.h>

enum { PAGE_COLUMNS = 80, OPTION_COLUMNS = 26 };

static const char MODEL_HELP[] =
    "MODEL is a GGUF file, a Hugging Face folder, or hf:OWNER/NAME[/FILE], which is downloaded "
    "once into the Hugging Face cache.";

/* Prints from column `indent`, where the cursor is, and breaks lines between words. "(default:"
 * stays with the word after it. */
static void print_wrapped(const char *text, int indent) {
    for (int column = indent; *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (text[0] == '(' && text[length])
            length += 1 + (int)strcspn(text + length + 1, " ");
        if (column + 1 + length > PAGE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    putchar('\n');
}

static const char *group_title(enum group group) {
    switch (group) {
    case GROUP_TEXT:
        return "Text";
    case GROUP_PLANNING:
    case GROUP_DRAFT:
    case GROUP_SEQUENCES:
        return "Planning";
    case GROUP_SAVED:
        return "Saved state";
    case GROUP_PAGE:
        return "Picture";
    case GROUP_CHAT:
        return "Conversation";
    case GROUP_REPLY:
    case GROUP_KEEP:
        return "Length";
    case GROUP_SPEECH:
        return "Speech";
    case GROUP_CHANCE:
    case GROUP_SAMPLING:
        return "Sampling";
    case GROUP_EMBED:
        return "Vectors";
    case GROUP_BENCH:
        return "Work";
    case GROUP_DEVICES:
    case GROUP_COSTS:
        return "Devices";
    case GROUP_TRACE:
        return "Timing";
    case GROUP_CALIBRATION:
        return "Measuring";
    case GROUP_CHECK:
        return "Cases";
    default:
        return "General";
    }
}

static void print_option(const struct option_row *option) {
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s %s", option->name, option->value_name ? option->value_name : "");
    if (column >= OPTION_COLUMNS)
        column = printf("\n") - 1;
    printf("%*s", OPTION_COLUMNS - column, "");
    char help[512];
    snprintf(help, sizeof help, option->preset ? "%s (default: %s)" : "%s", option->help,
             option->preset);
    print_wrapped(help, OPTION_COLUMNS);
}

static void print_command(const struct command *command) {
    printf("Usage: tare %s%s%s [options]\n\n", command->name,
           command->takes_model    ? " MODEL"
           : command->takes_plugin ? " PLUGIN"
                                   : "",
           command->needs_text ? " (-p TEXT | -f FILE)" : "");
    printf("%s.\n", command->summary);
    print_wrapped(command->details, 0);
    if (command->takes_model) {
        putchar('\n');
        print_wrapped(MODEL_HELP, 0);
    }
    for (int i = 0; i < option_count; i++) {
        if (!command_takes(command, options[i].group))
            continue;
        if (i == 0 || strcmp(group_title(options[i].group), group_title(options[i - 1].group)) != 0)
            printf("\n%s:\n", group_title(options[i].group));
        print_option(&options[i]);
    }
    printf("\nExample:\n  tare %s %s\n", command->name, command->example);
}

static void print_overview(void) {
    puts("Usage: tare COMMAND [MODEL] [options]\n\n"
         "Runs language models inside a memory plan that is known before they load.\n\n"
         "Commands:");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-10s%s\n", command->name, command->summary);
    putchar('\n');
    print_wrapped(MODEL_HELP, 0);
    puts("\nExit status:\n"
         "  0  done          1  bad file or failed run    2  bad usage\n"
         "  3  over budget   4  the prompt is longer than the context\n\n"
         "See also 'tare COMMAND --help' and 'tare --version'.");
}

void help_print(const struct command *command) {
    if (command)
        print_command(command);
    else
        print_overview();
}
