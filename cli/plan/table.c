/* The plan as a table for a terminal. */
#include "cli/output/escape.h"
#include "cli/plan/summary.h"
#include "support/error.h"

#include <inttypes.h>

static void print_pool(const tare_ledger *ledger, const char *source, uint64_t min_budget) {
    putchar('\n');
    escape_line(stdout, "Pool %s", ledger->pool);
    for (const struct ledger_line *line = ledger_lines; line < ledger_lines + LEDGER_LINES;
         line++) {
        uint64_t bytes = ledger_bytes(ledger, line);
        if (bytes)
            printf("  %-12s%11s  %3.0f%%  %s\n", line->name, size_text(bytes).text,
                   100.0 * (double)bytes / (double)ledger->total, line->meaning);
    }
    bool fits = ledger->total <= ledger->budget;
    uint64_t gap = fits ? ledger->budget - ledger->total : ledger->total - ledger->budget;
    puts("  -----------------------");
    printf("  %-12s%11s  %s %s\n", "total", size_text(ledger->total).text,
           fits ? "fits, and leaves" : "DOES NOT FIT: over by", size_text(gap).text);
    escape_line(stdout, "  %-12s%11s  %s", "budget", size_text(ledger->budget).text, source);
    printf("  %-12s%11s  the least that would do: %" PRIu64 " bytes\n", "min budget",
           size_text(min_budget).text, min_budget);
}

tare_status table_print(const struct summary *summary, tare_error *error) {
    escape_line(stdout, "%s", summary->name);
    for (int i = 0; i < summary->fact_count; i++)
        escape_line(stdout, "  %-9s%s", summary->facts[i].label, summary->facts[i].text);
    const tare_ledger *ledger;
    for (uint32_t i = 0; (ledger = tare_plan_ledger(summary->plan, i)); i++) {
        uint64_t min_budget;
        tare_status status = tare_model_min_budget(summary->handle, i, &min_budget, error);
        if (status != TARE_OK)
            return status;
        print_pool(ledger, tare_runtime_pool(summary->runtime, i)->budget_source, min_budget);
    }
    return TARE_OK;
}
