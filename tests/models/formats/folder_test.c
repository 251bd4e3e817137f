#include "tests/models/formats/opening.h"

#include <sys/stat.h>

static void begin(void) {
    begin_files();
    write_text("config.json", "{\"width\": 3}");
}

TestSuite(folder, .init = begin, .fini = end_files);

#define RECORD(name, type, shape, begin, end)                                                      \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" #begin         \
    "," #end "]}"
#define INDEX "model.safetensors.index.json"
#define SHARD_1 "model-00001-of-00002.safetensors"
#define SHARD_2 "model-00002-of-00002.safetensors"

/* Gives the offset of the data. */
static size_t write_weights(const char *path, const char *header, const char *data) {
    char bytes[1024];
    uint64_t header_bytes = strlen(header);
    memcpy(bytes, &header_bytes, 8);
    write_bytes(path, bytes, 8 + (size_t)sprintf(bytes + 8, "%s%s", header, data));
    return 8 + header_bytes;
}

static size_t write_sample(const char *path) {
    return write_weights(
        path,
        "{\"__metadata__\":{\"format\":\"pt\"}," RECORD("matrix", "BF16", "2,3", 1, 13) "," RECORD(
            "mask", "BOOL", "1,1", 0, 1) "," RECORD("five", "F16", "1,1,1,1,1", 13,
                                                    15) "," RECORD("scalar", "F32", "", 15,
                                                                   19) "}  ",
        "mthe matrix..55last");
}

static void write_shards(void) {
    write_weights(SHARD_1, "{" RECORD("a", "F16", "1", 0, 2) "," RECORD("c", "F16", "1", 2, 4) "}",
                  "aacc");
    write_weights(SHARD_2, "{" RECORD("b", "F16", "1", 0, 2) "}", "bb");
    write_text(INDEX, "{\"metadata\": {}, \"weight_map\": {\"a\": \"" SHARD_1
                      "\", \"b\": \"" SHARD_2 "\", \"c\": \"" SHARD_1 "\"}}");
}

static void expect_tensors(const char *path, uint32_t count, const char *name, const char *data) {
    struct checkpoint *checkpoint = opened(path);
    cr_assert_eq(checkpoint_format(checkpoint), CHECKPOINT_HUGGING_FACE);
    cr_assert_eq(value_natural(checkpoint_setting(checkpoint, "width")), 3);
    cr_assert_eq(checkpoint_tensor_count(checkpoint), count, "%s", path);
    tensor_with(checkpoint, name, data);
    checkpoint_close(checkpoint);
}

Test(folder, reads_one_file_with_data_at_odd_offsets) {
    write_sample("model.safetensors");
    struct checkpoint *checkpoint = opened(test.folder);
    const tare_tensor_info *matrix = tensor_with(checkpoint, "matrix", "the matrix");
    const tare_tensor_info *scalar = tensor_with(checkpoint, "scalar", "last");
    cr_assert(matrix->type == TARE_TYPE_BF16 && matrix->shape[0] == 2 && matrix->shape[1] == 3);
    cr_assert(matrix->offset % 2 == 1 && matrix->bytes == 12);
    cr_assert(scalar->rank == 0 && scalar->value_count == 1);
    FAILS(checkpoint_use_tensor(checkpoint, "mask", &matrix, &test.error), TARE_ERROR_UNSUPPORTED,
          "'mask' has the type BOOL");
    FAILS(checkpoint_use_tensor(checkpoint, "five", &matrix, &test.error), TARE_ERROR_UNSUPPORTED,
          "'five' has 5 axes");
    checkpoint_close(checkpoint);
}

Test(folder, takes_one_of_its_files_for_the_whole) {
    write_shards();
    static const char *const paths[] = {".", "./", "config.json", "./config.json", INDEX, SHARD_2};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        expect_tensors(paths[i], 3, "b", "bb");
    write_sample("tuned.safetensors");
    expect_tensors("tuned.safetensors", 4, "scalar", "last");
    write_text("notes.json", "{}");
    FAILS(try_open("notes.json"), TARE_ERROR_FORMAT, "notes.json: is not a GGUF file or a part");
}

Test(folder, follows_the_links_of_a_cache) {
    write_shards();
    cr_assert(mkdir("snapshot", 0700) == 0 && rename(SHARD_2, "blob") == 0);
    cr_assert(symlink("../config.json", "snapshot/config.json") == 0 &&
              symlink("../" INDEX, "snapshot/" INDEX) == 0 &&
              symlink("../" SHARD_1, "snapshot/" SHARD_1) == 0 &&
              symlink("../blob", "snapshot/" SHARD_2) == 0);
    expect_tensors("snapshot", 3, "b", "bb");
    expect_tensors("snapshot/" SHARD_2, 3, "c", "cc");
    unlink("blob");
    FAILS(try_open("snapshot"), TARE_ERROR_FILE, "snapshot/" SHARD_2 ": No such file");
}

Test(folder, keeps_an_index_inside_its_folder) {
    static const char *const names[] = {"\"../x\"", "\"/x\"",        "\"a/../../x\"",
                                        "\"\"",     "\"a\\u0000b\"", "7"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char index[128];
        snprintf(index, sizeof index, "{\"weight_map\": {\"a\": %s}}", names[i]);
        write_text(INDEX, index);
        FAILS(try_open("."), TARE_ERROR_FORMAT, "puts 'a' in a file that is not in this folder");
    }
}

Test(folder, names_what_is_missing) {
    FAILS(try_open("."), TARE_ERROR_FILE, "has no weights");
    write_text("pytorch_model.bin", "PK\x03\x04");
    FAILS(try_open("."), TARE_ERROR_FORMAT, "pytorch_model.bin: is cut short");
    write_shards();
    write_weights(SHARD_2, "{" RECORD("d", "F16", "1", 0, 2) "}", "dd");
    FAILS(try_open("."), TARE_ERROR_FORMAT, "the shard " SHARD_2 " lacks 'b'");
    unlink(SHARD_2);
    FAILS(try_open("."), TARE_ERROR_FILE, "lacks the shard " SHARD_2);
    unlink(INDEX);
    FAILS(try_open(SHARD_1), TARE_ERROR_FILE, "lacks " INDEX);
    unlink("config.json");
    FAILS(try_open("."), TARE_ERROR_FILE, "has no config.json");
    FAILS(try_open("absent.gguf"), TARE_ERROR_FILE, "absent.gguf: No such file");
}

Test(folder, names_what_stands_in_for_a_file) {
    static const struct {
        const char *content;
        tare_status status;
        const char *cause;
    } cases[] = {
        {"", TARE_ERROR_FORMAT, "is empty"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", TARE_ERROR_FORMAT,
         "is a Git LFS pointer"},
        {"\r\n<!DOCTYPE html><title>404</title>", TARE_ERROR_FORMAT, "is an HTML"},
        {"tjgg\x03", TARE_ERROR_UNSUPPORTED, "is in a ggml format from before GGUF"},
        {"\x80\x02\x8A\x0Al", TARE_ERROR_UNSUPPORTED,
         "is a PyTorch checkpoint in the format from before"},
        {"\x89PNG\r\n\x1A\n....", TARE_ERROR_FORMAT, "is not "},
        {"Entry not found", TARE_ERROR_FORMAT, "is not "},
    };
    static const char *const files[] = {"model.gguf", "model.safetensors", "config.json"};
    for (size_t f = 0; f < COUNT_OF(files); f++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            char words[128];
            snprintf(words, sizeof words, "%s: %s", files[f], cases[i].cause);
            write_text(files[f], cases[i].content);
            FAILS(try_open(f == 0 ? files[f] : "."), cases[i].status, words);
        }
        cr_assert(strstr(test.error.message, "begins with the text 'Entry not found'"));
    }
}

Test(folder, refuses_impossible_tensors) {
    static const char *const cases[][2] = {
        {"{" RECORD("a", "F32", "2", 0, 4) "}", "has 4 bytes, but its shape needs 8"},
        {"{" RECORD("a", "F32", "-1", 0, 4) "}", "lacks a valid"},
        {"{" RECORD("a", "F32", "1", 4, 0) "}", "lacks a valid"},
        {"{" RECORD("a", "F32", "4294967296,4294967296", 0, 0) "}", "more values than the limit"},
        {"{" RECORD("a", "U8", "1", 9223372036854775806, 9223372036854775807) "}", "impossible"},
        {"{" RECORD("a", "U8", "1", 0, 1) "," RECORD("a", "U8", "1", 1, 2) "}", "two tensors"},
        {"{\"a\": 1}", "lacks a valid"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_weights("model.safetensors", cases[i][0], "data");
        FAILS(try_open("."), TARE_ERROR_FORMAT, cases[i][1]);
    }
}

Test(folder, says_where_a_file_is_cut) {
    size_t header_bytes = write_sample("model.safetensors");
    cut_at_every_length("model.safetensors", header_bytes, header_bytes + 19);
}

Test(folder, survives_damage_and_refused_memory) {
    write_text("generation_config.json", "{\"top_p\": 0.5, \"stop\": [\"\\n\"]}");
    write_shards();
    refuse_each_allocation(try_open, ".");
    damage_each_byte(INDEX, 1, try_open, ".");
    write_sample("model.safetensors");
    refuse_each_allocation(try_open, "./model.safetensors");
    damage_each_byte("model.safetensors", 1, try_open, ".");
}
