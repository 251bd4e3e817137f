/* Files at and past the stated limits. Each test has a cap on its CPU time, which work that is
 * quadratic in these sizes would pass many times over, and each file a cap on memory. */
#include "tests/models/formats/gguf_bytes.h"
#include "tests/models/formats/opening.h"
#include "tests/models/formats/zip_writer.h"

#include <sys/resource.h>

enum { CPU_SECONDS = 20, MAX_TENSORS = 1 << 18, MAX_SHARDS = 1024, MAX_KEYS = 1 << 16 };

static void begin(void) {
    begin_files();
    write_text("config.json", "{}");
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    CHECK(setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}) == 0);
}

TestSuite(file_limits, .init = begin, .fini = end_files);

static tare_status open_within(uint64_t mebibytes, const char *path) {
    test.max_held_bytes = mebibytes << 20;
    return try_open(path);
}

static FILE *create(const char *path) {
    FILE *file = fopen(path, "wb");
    CHECK(file, "%s", path);
    return file;
}

static void repeat(FILE *file, const char *text, size_t count) {
    while (count--)
        fputs_unlocked(text, file);
}

/* ---- safetensors and indexes ---- */

#define EMPTY_RECORD "{\"dtype\":\"F16\",\"shape\":[0],\"data_offsets\":[0,0]}"

static FILE *begin_header(const char *path) {
    FILE *file = create(path);
    fputs("--------{\"__metadata__\":{}", file);
    return file;
}

static void end_header(FILE *file) {
    fputc('}', file);
    uint64_t bytes = (uint64_t)ftell(file) - sizeof bytes;
    rewind(file);
    fwrite(&bytes, sizeof bytes, 1, file);
    fclose(file);
}

static void write_tensors(const char *path, int first, int count) {
    FILE *file = begin_header(path);
    for (int i = first; i < first + count; i++)
        fprintf(file, ",\"%d\":" EMPTY_RECORD, i);
    end_header(file);
}

/* Tensor i is in shard i / `shard_tensors`, which is called `prefix` and that number. */
static void write_index(const char *prefix, int count, int shard_tensors) {
    FILE *file = create("model.safetensors.index.json");
    fputs("{\"weight_map\":{", file);
    /* Each entry names another shard than the one before. */
    for (int offset = 0; offset < shard_tensors; offset++)
        for (int i = offset; i < count; i += shard_tensors)
            fprintf(file, "%s\"%d\":\"%s%d\"", i ? "," : "", i, prefix, i / shard_tensors);
    fputs("}}", file);
    fclose(file);
}

Test(file_limits, hold_for_tensors_and_shards) {
    enum { EACH = MAX_TENSORS / MAX_SHARDS };
    char name[16];
    for (int shard = 0; shard <= MAX_SHARDS; shard++) {
        snprintf(name, sizeof name, "s%d", shard);
        write_tensors(name, shard * EACH, EACH);
    }
    write_index("s", MAX_TENSORS, EACH);
    SUCCEEDS(open_within(128, "."));
    write_index("s", MAX_TENSORS + 1, EACH);
    FAILS(open_within(64, "."), TARE_ERROR_FORMAT, "lists more tensors than the limit of 262144");
    write_index("s", MAX_SHARDS + 1, 1);
    FAILS(open_within(128, "."), TARE_ERROR_FORMAT, "more shards than the limit of 1024");
}

Test(file_limits, keep_an_index_from_having_a_file_read_again) {
    write_text("model.safetensors.index.json",
               "{\"weight_map\":{\"0\":\"a\",\"1\":\"./a\",\"2\":7}}");
    write_tensors("a", 0, 2);
    FAILS(open_within(1, "."), TARE_ERROR_FORMAT, "./a: two tensors are named '0'");
    write_tensors("a", 0, 0);
    FAILS(open_within(1, "."), TARE_ERROR_FORMAT, "the shard a lacks '0'");
}

static tare_status open_with_name(size_t bytes) {
    FILE *file = begin_header("model.safetensors");
    fputs(",\"", file);
    repeat(file, "n", bytes);
    fputs("\":" EMPTY_RECORD, file);
    end_header(file);
    return open_within(1, ".");
}

Test(file_limits, hold_for_the_name_of_a_tensor) {
    SUCCEEDS(open_with_name(1024));
    FAILS(open_with_name(1025), TARE_ERROR_FORMAT, "longer than the limit of 1024 bytes");
}

/* ---- Settings ---- */

Test(file_limits, hold_for_the_settings_of_json) {
    FILE *file = create("config.json");
    fputs("{\"a\":[", file);
    repeat(file, "0,", 3 << 20);
    fclose(file);
    FAILS(open_within(128, "."), TARE_ERROR_FORMAT, "more settings than the limit of 64.0 MiB");
}

static tare_status open_with_keys(int count, uint64_t item_count) {
    FILE *file = create("model.gguf");
    put_header(3, 0, count);
    for (int i = 0; i < count; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        put_array(key, U8, item_count);
        fwrite(gguf.data, 1, gguf.bytes, file);
        gguf.bytes = 0;
        repeat(file, "a", item_count);
    }
    fclose(file);
    return open_within(66, "model.gguf");
}

Test(file_limits, hold_for_the_settings_of_gguf) {
    SUCCEEDS(open_with_keys(MAX_KEYS, 1));
    FAILS(open_with_keys(1024, 4096), TARE_ERROR_FORMAT, "more settings than the limit of 64.0");
}

/* ---- Pickles ---- */

/* The pickle is `start`, then `step` so many times, then `end`. */
static tare_status open_pickle(uint64_t mebibytes, const char *start, const char *step,
                               size_t count, const char *end) {
    char *pickle;
    size_t bytes;
    FILE *stream = open_memstream(&pickle, &bytes);
    fputs(start, stream);
    repeat(stream, step, count);
    fputs(end, stream);
    fclose(stream);
    const tare_memory_file members[] = {
        {"a/data.pkl", pickle, bytes}, {"a/data/0", "12345678", 8}, {0}};
    char *archive = zip_write(members, &bytes);
    write_bytes("pytorch_model.bin", archive, bytes);
    free(archive);
    free(pickle);
    return open_within(mebibytes, ".");
}

Test(file_limits, hold_for_the_objects_and_the_stack_of_a_pickle) {
    static const char words[] = "needs more than the limit of 128.0 MiB";
    FAILS(open_pickle(129, "", "(", 8 << 20, "."), TARE_ERROR_FORMAT, words);
    FAILS(open_pickle(129, "N", "\x85", 4 << 20, "."), TARE_ERROR_FORMAT, words);
    FAILS(open_pickle(1, "", "NNNNNNNNNNNNNNNN", 1 << 20, "."), TARE_ERROR_FORMAT,
          "longer than the limit of 16.0 MiB");
}

Test(file_limits, are_not_passed_through_the_memo_of_a_pickle) {
    /* A name and a tensor are entries 1 and 2 of the memo, and go into a dictionary many times. */
    static const char start[] = "}\x94(\x8C\x01n\x94"
                                "ctorch._utils\n_rebuild_tensor_v2\n"
                                "((Nctorch\nFloatStorage\n\x8C\x01"
                                "0tQK\x01))tR\x94";
    SUCCEEDS(open_pickle(1, start, "", 0, "u."));
    FAILS(open_pickle(16, start, "h\x01h\x02", MAX_TENSORS - 1, "u."), TARE_ERROR_FORMAT,
          "two tensors are named 'n'");
    /* Neither a dictionary that holds itself nor deep tuples are ever walked. */
    FAILS(open_pickle(1, "N\x94}\x94Nh\x01", "", 0, "s."), TARE_ERROR_UNSUPPORTED, "no dictionary");
    FAILS(open_pickle(32, "N", "\x85", 1 << 18, "."), TARE_ERROR_UNSUPPORTED, "no dictionary");
}
