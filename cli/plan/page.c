/* The plan as one HTML page, with no script and nothing to fetch. */
#include "cli/output/escape.h"
#include "cli/plan/arena.h"
#include "cli/plan/placement.h"
#include "cli/plan/summary.h"
#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <string.h>

/* A ledger line's name is the class that gives its colour. */
static const char HEAD[] =
    "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
    "<style>\n"
    ":root { --paper: #fff; --ink: #1c2430; --faint: #5f6b7a; --ground: #eff2f6; }\n"
    "@media (prefers-color-scheme: dark) {\n"
    "  :root { --paper: #14181f; --ink: #e4e9f0; --faint: #9aa6b5; --ground: #222935; }\n"
    "}\n"
    ".weights { --colour: #56657c; } .state { --colour: #2a9d8f; }\n"
    ".activations { --colour: #3572d4; } .workspace { --colour: #d9820f; }\n"
    ".staging { --colour: #9467bd; } .pipelines { --colour: #d0609a; }\n"
    ".overhead { --colour: #a9b3c1; }\n"
    "body { font: 14px/1.5 Inter, system-ui, sans-serif; color: var(--ink);\n"
    "  background: var(--paper); max-width: 900px; margin: 24px auto; padding: 0 24px; }\n"
    "h1 { font-size: 21px; margin: 0 0 8px; overflow-wrap: anywhere; }\n"
    "h2 { font-size: 16px; margin: 22px 0 8px; } h3 { font-size: 14px; margin: 8px 0 4px; }\n"
    "small { font-size: 13px; font-weight: 400; color: var(--faint); margin-left: 8px; }\n"
    "strong { color: #d93a3a; }\n"
    "dl { display: grid; grid-template-columns: auto 1fr; gap: 0 16px; margin: 0; }\n"
    "@media (min-width: 860px) { dl { grid-template-columns: 56px auto 56px auto; } }\n"
    "dt { color: var(--faint); } dd { margin: 0; }\n"
    "td { padding: 0 16px 0 0; vertical-align: top; } td b { white-space: nowrap; }\n"
    ".bar { position: relative; display: flex; height: 28px; background: var(--ground); }\n"
    ".bar + .bar { margin-top: 8px; }\n"
    ".bar small { position: absolute; align-self: center; color: #fff; }\n"
    ".bar div { background: var(--colour); min-width: 1px; }\n"
    ".bar hr { position: absolute; top: -4px; bottom: -4px; margin: 0 0 0 -1px; border: 0;\n"
    "  border-left: 2px solid var(--ink); }\n"
    ".legend { display: flex; flex-wrap: wrap; gap: 0 20px; margin: 8px 0 0; }\n"
    "i { display: inline-block; width: 10px; height: 10px; margin-right: 6px;\n"
    "  background: var(--colour); }\n"
    "h2 i { margin-left: 12px; }\n"
    "svg { display: block; width: 100%; font-size: 12px; fill: var(--ink); }\n"
    "rect { fill: var(--colour); } .ground { fill: var(--ground); }\n"
    ".close rect { stroke: var(--paper); stroke-width: .75; } .pale { fill-opacity: .28; }\n"
    ".bracket { fill: none; stroke: var(--ink); stroke-width: 1.25; }\n"
    ".leader { fill: none; stroke: var(--faint); stroke-width: .75; }\n"
    ".axis { fill: var(--faint); font-size: 11px; }\n"
    ".end { text-anchor: end; } .middle { text-anchor: middle; }\n"
    ".inside { font-size: 10px; text-anchor: middle; pointer-events: none; }\n"
    ".peak { fill: #fff; }\n"
    "</style>\n";

static void write_between(FILE *page, const char *before, const char *text, const char *after) {
    fputs(before, page);
    escape_string(page, ESCAPE_HTML, text);
    fputs(after, page);
}

/* Begins a bar whose full width is so many bytes. */
static void begin_bar(FILE *page, const tare_ledger *ledger, uint64_t full_bytes) {
    fputs("<div class=bar>", page);
    for (const struct ledger_line *line = ledger_lines; line < ledger_lines + LEDGER_LINES; line++)
        if (ledger_bytes(ledger, line))
            fprintf(page, "<div class=%s title=%s style='width: %.3f%%'></div>", line->name,
                    line->name, 100.0 * (double)ledger_bytes(ledger, line) / (double)full_bytes);
}

static void write_pool(FILE *page, const tare_ledger *ledger, const char *source) {
    write_between(page, "<h2>Pool ", ledger->pool, ": ");
    fprintf(page, "%s of %s", size_text(ledger->total).text, size_text(ledger->budget).text);
    if (ledger->total > ledger->budget)
        fprintf(page, ", <strong>over by %s</strong>",
                size_text(ledger->total - ledger->budget).text);
    write_between(page, "<small>budget: ", source, "</small></h2>\n");

    uint64_t full_bytes = max_u64(max_u64(ledger->total, ledger->budget), 1);
    begin_bar(page, ledger, full_bytes);
    fprintf(page, "<hr title=budget style='left: %.3f%%'></div>\n",
            100.0 * (double)ledger->budget / (double)full_bytes);
    /* Against an ample budget, the lines are too thin to compare. */
    if (ledger->total && ledger->total < ledger->budget / 4) {
        begin_bar(page, ledger, ledger->total);
        fputs("<small>enlarged</small></div>\n", page);
    }
    fputs("<p class=legend>\n", page);
    for (const struct ledger_line *line = ledger_lines; line < ledger_lines + LEDGER_LINES;
         line++) {
        if (!ledger_bytes(ledger, line))
            continue;
        struct meaning meaning = ledger_meaning(ledger, line);
        write_between(page, "<span title=\"", meaning.text, "\">");
        fprintf(page, "<i class=%s></i>%s <b>%s</b>", line->name, line->name,
                size_text(ledger_bytes(ledger, line)).text);
        if (line == &ledger_lines[PIPELINES_LINE] && ledger->pipeline_count)
            write_between(page, "<small>", meaning.text, "</small>");
        fputs("</span>\n", page);
    }
    fputs("</p>\n", page);
}

static tare_status write_placement(FILE *page, const tare_model *model, tare_error *error) {
    json_t *lines = placement_describe(model);
    if (!lines)
        return fail_memory(error, "listing the placement");
    if (placement_is_spread(lines)) {
        fputs("<h2>Placement</h2>\n<table>\n", page);
        struct placement_line line;
        for (size_t i = 0; (line = placement_line(lines, i)).memory; i++) {
            write_between(page, "<tr><td>", line.memory, "<td>");
            fprintf(page, "<b>%s</b><td>", size_text(line.bytes).text);
            placement_write_contents(page, ESCAPE_HTML, line);
            fputc('\n', page);
        }
        fputs("</table>\n", page);
    }
    json_decref(lines);
    return TARE_OK;
}

static tare_status write_page(FILE *page, const struct summary *summary, tare_error *error) {
    fputs(HEAD, page);
    write_between(page, "<title>Plan of ", summary->name, "</title>\n");
    write_between(page, "<h1>", summary->name, "</h1>\n<dl>\n");
    for (int i = 0; i < summary->fact_count; i++) {
        write_between(page, "<dt>", summary->facts[i].label, "</dt>");
        write_between(page, "<dd>", summary->facts[i].text, "</dd>\n");
    }
    fputs("</dl>\n", page);
    const tare_ledger *ledger;
    for (uint32_t i = 0; (ledger = tare_plan_ledger(summary->plan, i)); i++)
        if (ledger_is_shown(ledger))
            write_pool(page, ledger, tare_runtime_pool(summary->runtime, i)->budget_source);
    tare_status status = write_placement(page, summary->handle, error);
    if (status != TARE_OK)
        return status;
    fputs("<h2>Arena<small>offset against time<i class=activations></i>tensors"
          "<i class=workspace></i>workspace</small></h2>\n",
          page);
    status = arena_draw(page, summary->plan, error);
    fputs("</html>\n", page);
    return status;
}

tare_status page_write(const struct summary *summary, const char *path, tare_error *error) {
    FILE *page = fopen(path, "we");
    if (page) {
        tare_status status = write_page(page, summary, error);
        bool failed = ferror(page);
        if (fclose(page) == 0 && !failed)
            return status;
    }
    return fail(error, TARE_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
}
