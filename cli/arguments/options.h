/* The table of options, which drives parsing, defaults and help. */
#ifndef TARE_CLI_ARGUMENTS_OPTIONS_H
#define TARE_CLI_ARGUMENTS_OPTIONS_H

#include "cli/arguments/arguments.h"

#include <stddef.h>

/* A command takes whole groups of options. */
enum group {
    GROUP_GENERAL = 1,
    GROUP_TEXT = 2,
    GROUP_PLANNING = 4,
    GROUP_PAGE = 8,
    GROUP_REPLY = 16,
    GROUP_SAMPLING = 32,
    GROUP_BENCH = 64,
    GROUP_DEVICES = 128,
    GROUP_COSTS = 256,
    GROUP_TRACE = 512,
    GROUP_CALIBRATION = 1024,
    GROUP_CHECK = 2048,
    GROUP_DRAFT = 1 << 20,
    GROUP_SEQUENCES = 1 << 21,
    GROUP_SAVED = 1 << 22,
    GROUP_EMBED = 1 << 16,
    GROUP_CHANCE = 1 << 24,
    GROUP_SPEECH = 1 << 25,
    GROUP_CHAT = 1 << 26,
    GROUP_KEEP = 1 << 27,
    /* For every command that plans. */
    GROUPS_PLANNING = GROUP_PLANNING | GROUP_DEVICES | GROUP_COSTS
};

/* What an option's field in `struct arguments` holds. */
enum kind {
    KIND_FLAG,    /* bool */
    KIND_STRING,  /* const char * */
    KIND_STRINGS, /* struct strings, each of `min` to `max` bytes */
    KIND_COUNT,   /* uint64_t, from `min` to `max` */
    KIND_CONTEXT, /* a count, or "max" */
    KIND_REAL,    /* float, from `min` to `max` */
    KIND_CHOICE,  /* int32_t: which of the names in `value_name`, from 1 */
    KIND_BUDGET,  /* struct budgets */
    KIND_PIN,     /* struct pins */
    KIND_CACHE,   /* tare_type */
    KIND_WEIGHTS  /* tare_type */
};

struct option_row {
    enum group group;
    char letter; /* or 0 */
    const char *name;
    const char *value_name; /* null for a flag */
    enum kind kind;
    size_t field; /* an offset into `struct arguments` */
    const char *help;
    double min, max;
    const char *preset; /* the default, as a user would write it */
};

enum { MAX_OPTIONS = 64 };
extern const struct option_row options[];
extern const int option_count;

/* Checks a value and stores it. The message says what was wanted, and leaves out the option. */
tare_status option_set(const struct option_row *option, const char *value,
                       struct arguments *arguments, tare_error *error);

#endif
