/* The plan as a table for a terminal. */
#include "cli/output/escape.h"
#include "cli/plan/placement.h"
#include "cli/plan/summary.h"
#include "support/error.h"

#include <inttypes.h>
#include <string.h>

static void print_pool(const tare_ledger *ledger, const char *source, uint64_t min_budget) {
    putchar('\n');
    escape_line(stdout, "Pool %s", ledger->pool);
    for (const struct ledger_line *line = ledger_lines; line < ledger_lines + LEDGER_LINES;
         line++) {
        uint64_t bytes = ledger_bytes(ledger, line);
        if (bytes)
            escape_line(stdout, "  %-12s%11s  %3.0f%%  %s", line->name, size_text(bytes).text,
                        100.0 * (double)bytes / (double)ledger->total,
                        ledger_meaning(ledger, line).text);
    }
    bool fits = ledger->total <= ledger->budget;
    uint64_t gap = fits ? ledger->budget - ledger->total : ledger->total - ledger->budget;
    puts("  -----------------------");
    printf("  %-12s%11s  %s %s\n", "total", size_text(ledger->total).text,
           fits ? "fits, and leaves" : "DOES NOT FIT: over by", size_text(gap).text);
    escape_line(stdout, "  %-12s%11s  %s", "budget", size_text(ledger->budget).text, source);
    printf("  %-12s%11s  ", "min budget", size_text(min_budget).text);
    if (min_budget)
        printf("%s: %" PRIu64 " bytes\n",
               strcmp(ledger->pool, "host") == 0 ? "the least that would do" : "enough",
               min_budget);
    else
        puts("the host can take over");
}

static tare_status print_placement(const tare_model *model, tare_error *error) {
    json_t *lines = placement_describe(model);
    if (!lines)
        return fail_memory(error, "listing the placement");
    struct placement_line line;
    bool is_spread = placement_is_spread(lines);
    for (size_t i = 0; is_spread && (line = placement_line(lines, i)).memory; i++) {
        printf("%s  %-12s%11s  ", i ? "" : "\nPlacement\n", line.memory,
               size_text(line.bytes).text);
        placement_write_contents(stdout, ESCAPE_LINE, line);
        putchar('\n');
    }
    json_decref(lines);
    return TARE_OK;
}

tare_status table_print(const struct summary *summary, tare_error *error) {
    escape_line(stdout, "%s", summary->name);
    for (int i = 0; i < summary->fact_count; i++)
        escape_line(stdout, "  %-9s%s", summary->facts[i].label, summary->facts[i].text);
    const tare_ledger *ledger;
    for (uint32_t i = 0; (ledger = tare_plan_ledger(summary->plan, i)); i++) {
        if (!ledger_is_shown(ledger))
            continue;
        uint64_t min_budget;
        tare_status status = tare_model_min_budget(summary->handle, i, &min_budget, error);
        if (status != TARE_OK)
            return status;
        print_pool(ledger, tare_runtime_pool(summary->runtime, i)->budget_source, min_budget);
    }
    return print_placement(summary->handle, error);
}
