/* What is said of a model's plan, and the three ways to say it: JSON, a table and a page. */
#ifndef TARE_CLI_PLAN_SUMMARY_H
#define TARE_CLI_PLAN_SUMMARY_H

#include "cli/output/report.h"

enum { LEDGER_LINES = 7, MAX_FACTS = 8 };

struct ledger_line {
    const char *name;
    const char *meaning;
    size_t field; /* an offset into tare_ledger */
};

extern const struct ledger_line ledger_lines[LEDGER_LINES];
uint64_t ledger_bytes(const tare_ledger *ledger, const struct ledger_line *line);

struct fact {
    const char *label;
    char text[256];
};

struct summary {
    const char *name; /* as the user wrote it */
    const tare_model *handle;
    const tare_model_info *model;
    const tare_runtime *runtime;
    const tare_plan *plan;
    uint32_t max_context;
    int fact_count;
    struct fact facts[MAX_FACTS]; /* all but the ledgers, in words */
};

tare_status summary_make(const tare_model *model, const char *name, struct summary *summary,
                         tare_error *error);

/* Reports the keys that every command with a plan has. */
tare_status summary_report(const tare_model *model, struct report *report, tare_error *error);
tare_status table_print(const struct summary *summary, tare_error *error);
tare_status page_write(const struct summary *summary, const char *path, tare_error *error);

#endif
