/* What is said of a model's plan, and the three ways to say it: JSON, a table and a page. */
#ifndef TARE_CLI_PLAN_SUMMARY_H
#define TARE_CLI_PLAN_SUMMARY_H

#include "cli/arguments/arguments.h"
#include "cli/output/report.h"

#include <tare/speech.h>

enum { LEDGER_LINES = 7, PIPELINES_LINE = 5, MAX_FACTS = 32 };

struct ledger_line {
    const char *name;
    const char *meaning;
    const char *card_meaning; /* null if it is the same */
    size_t field;             /* an offset into tare_ledger */
};

extern const struct ledger_line ledger_lines[LEDGER_LINES];
uint64_t ledger_bytes(const tare_ledger *ledger, const struct ledger_line *line);

struct meaning {
    char text[160];
};
/* What the line stands for in this ledger. */
struct meaning ledger_meaning(const tare_ledger *ledger, const struct ledger_line *line);
/* Pools of idle devices are left out of the table and the page. */
bool ledger_is_shown(const tare_ledger *ledger);

/* Rates are in tokens a second. */
struct forecast {
    double prefill_rate, decode_rate;
    uint64_t prefill_copied_bytes, decode_copied_bytes; /* for each token */
    const char *default_device; /* one with nodes whose costs are defaults; or null */
};
struct forecast summary_forecast(const tare_model *model);

struct fact {
    const char *label;
    char text[256];
};

/* What one stage of a speech model would take by itself, in all pools. */
struct stage_share {
    const char *name;
    uint64_t weight_bytes, state_bytes, working_bytes;
};

struct summary {
    const char *name; /* as the user wrote it */
    const tare_model *handle;
    const tare_model_info *model;
    const tare_runtime *runtime;
    const tare_plan *plan;
    uint32_t max_context;
    int stage_count;
    struct stage_share stages[TARE_SPEECH_STAGES];
    int fact_count;
    struct fact facts[MAX_FACTS]; /* all but the ledgers, in words */
};

tare_status summary_make(const tare_model *model, const struct arguments *arguments,
                         struct summary *summary, tare_error *error);

/* An array, or null if the model has no stages. */
json_t *summary_describe_stages(const struct summary *summary);

/* An array by pool, to free; null after a failure. Ask before loading. */
tare_status summary_min_budgets(const tare_model *model, uint64_t **budgets, tare_error *error);
/* Reports the keys that every command with a plan has. */
void summary_report(const tare_model *model, const uint64_t *min_budgets, struct report *report);
tare_status table_print(const struct summary *summary, tare_error *error);
tare_status page_write(const struct summary *summary, const char *path, tare_error *error);

#endif
