/* tare-bench-pack: runs the planner's packer on lifetimes from a CSV file. */
#include "runtime/plan/pack.h"

#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: tare-bench-pack FILE.csv\n"
    "Packs lifetimes into one arena. The file, or standard input for -, has the columns\n"
    "id,lower,upper,size; upper is excluded. Prints id,offset rows, and a summary on standard "
    "error.\n";

enum { ID, LOWER, UPPER, SIZE, COLUMNS };
enum { MAX_ROWS = 1 << 24 };
static const char *const column_names[COLUMNS] = {"id", "lower", "upper", "size"};

struct row {
    const char *id; /* as written, quotes included */
    int64_t values[COLUMNS];
};

struct table {
    struct region region;
    struct row *rows;
    uint32_t count;
    bool has_header;
    int field_of[COLUMNS];
    uint64_t total_bytes;
};

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context;
    return aligned_alloc(alignment, round_up(bytes, alignment));
}

static void release(void *context, void *memory, uint64_t bytes) {
    (void)context;
    (void)bytes;
    free(memory);
}

static const tare_allocator allocator = {NULL, allocate, release};

static char *trim(char *text, const char *blanks) {
    text += strspn(text, blanks);
    for (size_t end = strlen(text); end && strchr(blanks, text[end - 1]); end--)
        text[end - 1] = 0;
    return text;
}

static tare_status split(char *line, char *fields[COLUMNS], tare_error *error) {
    size_t count = 1;
    bool quoted = false;
    fields[0] = line;
    for (; *line; line++) {
        quoted ^= *line == '"';
        if (*line != ',' || quoted)
            continue;
        *line = 0;
        if (count < COLUMNS)
            fields[count] = line + 1;
        count++;
    }
    if (quoted)
        return fail(error, TARE_ERROR_FORMAT, "a quote is not closed");
    if (count != COLUMNS)
        return fail(error, TARE_ERROR_FORMAT,
                    "expected the 4 comma-separated fields id,lower,upper,size but found %zu",
                    count);
    return TARE_OK;
}

static tare_status read_header(struct table *table, char *fields[COLUMNS], tare_error *error) {
    for (int column = 0; column < COLUMNS; column++) {
        int field = 0;
        while (field < COLUMNS &&
               strcasecmp(trim(fields[field], " \t\""), column_names[column]) != 0)
            field++;
        if (field == COLUMNS)
            return fail(error, TARE_ERROR_FORMAT, "the header has no column named %s",
                        column_names[column]);
        table->field_of[column] = field;
    }
    table->has_header = true;
    return TARE_OK;
}

static tare_status read_row(struct table *table, char *fields[COLUMNS], tare_error *error) {
    struct row row = {region_string(&table->region, trim(fields[table->field_of[ID]], " \t")), {0}};
    for (int column = LOWER; column < COLUMNS; column++) {
        char *text = trim(fields[table->field_of[column]], " \t\"");
        char *end = NULL;
        errno = 0;
        row.values[column] = strtoll(text, &end, 10);
        if (errno || end == text || *end)
            return fail(error, TARE_ERROR_FORMAT, "%s is \"%.40s\", not a 64-bit integer",
                        column_names[column], text);
    }
    if (row.values[UPPER] < row.values[LOWER])
        return fail(error, TARE_ERROR_FORMAT, "upper is less than lower");
    if (row.values[SIZE] < 0)
        return fail(error, TARE_ERROR_FORMAT, "size is negative");
    table->total_bytes += row.values[SIZE];
    if (table->total_bytes >> 62)
        return fail(error, TARE_ERROR_BOUNDS, "the sizes add up to 2^62 bytes or more");
    if (table->count == MAX_ROWS)
        return fail(error, TARE_ERROR_BOUNDS, "there are more than %d rows", MAX_ROWS);
    if (!row.id || !memory_reserve(&allocator, &table->rows, table->count + 1, sizeof row))
        return fail_memory(error, "reading");
    table->rows[table->count++] = row;
    return TARE_OK;
}

static tare_status read_line(struct table *table, char *line, size_t bytes, tare_error *error) {
    if (strlen(line) != bytes)
        return fail(error, TARE_ERROR_FORMAT, "this is binary or UTF-16 data, not UTF-8 text");
    if (!table->has_header && !strncmp(line, "\xef\xbb\xbf", 3))
        line += 3;
    line = trim(line, " \t\r\n");
    if (!line[strspn(line, ",")])
        return TARE_OK;
    char *fields[COLUMNS];
    tare_status status = split(line, fields, error);
    if (status)
        return status;
    return table->has_header ? read_row(table, fields, error) : read_header(table, fields, error);
}

static tare_status read_table(struct table *table, const char *path, tare_error *error) {
    FILE *file = strcmp(path, "-") != 0 ? fopen(path, "r") : stdin;
    if (!file)
        return fail(error, TARE_ERROR_FILE, "%s", strerror(errno));
    tare_status status = TARE_OK;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t bytes = 0;
    for (uint64_t number = 1; !status && (bytes = getline(&line, &capacity, file)) >= 0; number++) {
        status = read_line(table, line, bytes, error);
        if (status)
            error_prefix(error, "line %" PRIu64, number);
    }
    if (!status && !feof(file))
        status = fail(error, TARE_ERROR_FILE, "%s", strerror(errno));
    if (!status && !table->has_header)
        status = fail(error, TARE_ERROR_FORMAT, "empty; expected the header id,lower,upper,size");
    free(line);
    fclose(file);
    return status;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static tare_status check_ids(struct table *table, tare_error *error) {
    const char **ids = region_allocate(&table->region, table->count, sizeof *ids);
    if (!ids)
        return fail_memory(error, "reading");
    for (uint32_t i = 0; i < table->count; i++)
        ids[i] = table->rows[i].id;
    qsort(ids, table->count, sizeof *ids, compare_ids);
    for (uint32_t i = 1; i < table->count; i++)
        if (!strcmp(ids[i - 1], ids[i]))
            return fail(error, TARE_ERROR_FORMAT, "two rows have the id %.80s", ids[i]);
    return TARE_OK;
}

static int compare_times(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static uint32_t count_before(const int64_t *times, uint32_t count, int64_t time) {
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = (low + count) / 2;
        if (times[middle] < time)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Steps are the ranks of the lower times, so that any 64-bit time will do. */
static struct pack_item *make_items(struct table *table) {
    int64_t *times = region_allocate(&table->region, table->count, sizeof *times);
    struct pack_item *items = region_allocate(&table->region, table->count, sizeof *items);
    if (!times || !items)
        return NULL;
    for (uint32_t i = 0; i < table->count; i++)
        times[i] = table->rows[i].values[LOWER];
    qsort(times, table->count, sizeof *times, compare_times);
    for (uint32_t i = 0; i < table->count; i++) {
        const int64_t *values = table->rows[i].values;
        if (values[LOWER] < values[UPPER])
            items[i] = (struct pack_item){count_before(times, table->count, values[LOWER]),
                                          count_before(times, table->count, values[UPPER]) - 1,
                                          values[SIZE], 0};
    }
    return items;
}

static tare_status pack_table(struct table *table, tare_error *error) {
    struct pack_item *items = make_items(table);
    if (!items)
        return fail_memory(error, "reading");
    struct packing packing;
    clock_t start = clock();
    tare_status status = pack(&allocator, items, table->count, &packing, error);
    if (status)
        return status;
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;

    puts("id,offset");
    for (uint32_t i = 0; i < table->count; i++)
        printf("%s,%" PRIu64 "\n", table->rows[i].id, items[i].offset);
    if (fflush(stdout) || ferror(stdout))
        return fail(error, TARE_ERROR_FILE, "cannot write the offsets: %s", strerror(errno));
    uint64_t bound = packing.lower_bound_bytes;
    fprintf(
        stderr, "%" PRIu32 " items in %" PRIu64 " bytes, %.2f%% above the lower bound, %.4f s\n",
        table->count, packing.bytes, 100.0 * (packing.bytes - bound) / max_u64(bound, 1), seconds);
    return TARE_OK;
}

int main(int count, char **arguments) {
    bool help = count == 2 && (!strcmp(arguments[1], "--help") || !strcmp(arguments[1], "-h"));
    if (count != 2 || help) {
        fputs(usage, help ? stdout : stderr);
        return help ? 0 : 2;
    }
    struct table table = {.region = {.allocator = &allocator}};
    tare_error error;
    bool failed = read_table(&table, arguments[1], &error) || check_ids(&table, &error) ||
                  pack_table(&table, &error);
    if (failed) {
        error_prefix(&error, "%s", arguments[1]);
        fprintf(stderr, "tare-bench-pack: %s\n", error.message);
    }
    memory_free(table.rows);
    region_free(&table.region);
    return failed;
}
