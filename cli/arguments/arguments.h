/* The command line. */
#ifndef TARE_CLI_ARGUMENTS_H
#define TARE_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <tare/models.h>

/* The value of a count that was not given and has no default. */
#define NOT_GIVEN UINT64_MAX

enum {
    MAX_REPEATS = TARE_MAX_STOPS,
    MAX_NAME_BYTES = 64,
    MAX_PATTERN_BYTES = 128,
    MAX_TIMINGS = 1000
};

/* The values of an option that may be repeated, ended by null. */
struct strings {
    uint32_t count;
    const char *items[MAX_REPEATS + 1];
};

struct budgets {
    uint32_t count;
    tare_budget items[MAX_REPEATS];
    char pools[MAX_REPEATS][MAX_NAME_BYTES];
};

struct pins {
    uint32_t count;
    tare_pin items[MAX_REPEATS + 1];
    char patterns[MAX_REPEATS][MAX_PATTERN_BYTES];
};

/* Planning sizes are 0 where the choice is left to the planner. */
struct arguments {
    const struct command *command; /* null if none was named */
    const char *model, *plugin;
    bool json, verbose, help, version;

    const char *prompt, *file;
    bool literal, exact;
    const char *system, *template, *variables;

    uint64_t context, batch, threads;
    struct budgets budgets;
    struct strings devices, exclusions;
    struct pins pins;
    const char *costs;
    tare_type cache, quantize;
    bool no_mmap, draft;
    uint64_t sequences;
    const char *save, *restore;

    const char *html, *trace, *only;
    bool missing;

    uint64_t max_tokens, seed, top_k, keep;
    float temperature; /* negative if it was not given */
    float top_p, min_p, repeat_penalty;
    struct strings stops;
    bool ignore_end, shift;

    int32_t pooling, scaling;
    bool truncate;

    const char *output, *voice;
    bool lists_voices;
    float end_probability;

    uint64_t prefill, decode, depth, repeat;
};

/* Bad usage is TARE_ERROR_ARGUMENT. Even then, `json` tells how to report it. */
tare_status arguments_parse(int count, char **words, struct arguments *arguments,
                            tare_error *error);

/* Prints the help of one command, or for null the overview. */
void help_print(const struct command *command);

#endif
