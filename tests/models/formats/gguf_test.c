#include "tests/models/formats/gguf_writer.h"
#include "tests/models/formats/opening.h"

TestSuite(gguf, .init = begin_files, .fini = end_files);

enum { TYPE_F32 = 0, TYPE_Q8_0 = 8, TYPE_TQ2_0 = 35 };

static void put_matrix(const char *name, uint64_t rows, uint64_t columns, uint32_t type,
                       uint64_t offset) {
    put_string(name);
    put(2, 4);
    put(columns, 8);
    put(rows, 8);
    put(type, 4);
    put(offset, 8);
}

static void put_data(const char *start, size_t bytes, size_t alignment) {
    while (gguf.bytes % alignment)
        put(0, 1);
    for (size_t i = 0; i < bytes; i++)
        put(i < strlen(start) ? (uint8_t)start[i] : 0, 1);
}

/* Gives the length of the header. An alignment of 0 is left unsaid. */
static size_t put_sample(uint32_t version, uint32_t declared_alignment) {
    size_t alignment = declared_alignment ? declared_alignment : 32;
    put_header(version, 2, 13);
    put_number(declared_alignment ? "general.alignment" : "other", U32, declared_alignment, 4);
    put_text("general.architecture", "llama");
    put_number("a.i8", I8, 0xFE, 1);
    put_number("a.u16", U16, 0xFFFE, 2);
    put_number("a.i32", I32, 0xFFFFFFFE, 4);
    put_number("a.u64", U64, UINT64_MAX, 8);
    put_number("a.f32", F32, 0x3FC00000, 4);
    put_number("a.f64", F64, 0x4008000000000000, 8);
    put_number("a.flag", BOOL, 1, 1);
    put_array("a.equal", U8, 2);
    put(0x0707, 2);
    put_array("a.unequal", I16, 2);
    put(0xFFFF0001, 4);
    put_array("a.nested", ARRAY, 1);
    put(STRING, 4);
    put(1, 8);
    put_string("inner");
    put_array("a.names", STRING, 2);
    put_string("");
    put_string("second");
    put_matrix("floats", 2, 3, TYPE_F32, 0);
    put_matrix("blocks", 3, 64, TYPE_Q8_0, round_up(24, alignment));
    size_t header_bytes = gguf.bytes;
    put_data("first", 24, alignment);
    put_data("second", 204, alignment);
    return header_bytes;
}

Test(gguf, finds_tensors_at_any_alignment_in_both_versions) {
    static const uint32_t alignments[] = {0, 8, 16, 24, 64, 1024};
    for (size_t i = 0; i < COUNT_OF(alignments); i++) {
        put_sample(2 + i % 2, alignments[i]);
        struct checkpoint *checkpoint = opened(saved());
        cr_assert_eq(checkpoint_format(checkpoint), CHECKPOINT_GGUF);
        cr_assert_eq(tensor_with(checkpoint, "floats", "first")->type, TARE_TYPE_F32);
        const tare_tensor_info *blocks = tensor_with(checkpoint, "blocks", "second");
        cr_assert(blocks->type == TARE_TYPE_Q8_0 && blocks->bytes == 204);
        cr_assert(blocks->rank == 2 && blocks->shape[0] == 3 && blocks->shape[1] == 64);
        cr_assert(checkpoint_tensor_at(checkpoint, 1) == blocks);
        cr_assert(!checkpoint_tensor_at(checkpoint, 2) && !checkpoint_find_tensor(checkpoint, "b"));
        checkpoint_close(checkpoint);
    }
}

Test(gguf, reads_each_kind_of_setting) {
    put_sample(3, 0);
    struct checkpoint *checkpoint = opened(saved());
    cr_assert(value_equals(checkpoint_setting(checkpoint, "general.architecture"), "llama"));
    cr_assert_eq(checkpoint_setting(checkpoint, "a.i8")->integer, -2);
    cr_assert_eq(checkpoint_setting(checkpoint, "a.u16")->integer, 65534);
    cr_assert_eq(checkpoint_setting(checkpoint, "a.i32")->integer, -2);
    cr_assert_eq(checkpoint_setting(checkpoint, "a.u64")->real, 0x1p64);
    cr_assert_eq(checkpoint_setting(checkpoint, "a.f32")->real, 1.5);
    cr_assert_eq(checkpoint_setting(checkpoint, "a.f64")->real, 3);
    cr_assert(value_boolean(checkpoint_setting(checkpoint, "a.flag"), false));
    cr_assert_eq(value_item(checkpoint_setting(checkpoint, "a.unequal"), 1)->integer, -1);
    cr_assert(value_equals(value_item(checkpoint_setting(checkpoint, "a.names"), 1), "second"));
    int64_t heads;
    SUCCEEDS(
        checkpoint_integer(checkpoint, "a.equal", SETTING_REQUIRED, 0, 9, &heads, &test.error));
    cr_assert_eq(heads, 7);
    FAILS(checkpoint_integer(checkpoint, "a.unequal", SETTING_OPTIONAL, -9, 9, &heads, &test.error),
          TARE_ERROR_FORMAT, "model.gguf: 'a.unequal' in the metadata is not one integer");
    checkpoint_close(checkpoint);
}

Test(gguf, refuses_a_type_only_when_it_is_used) {
    put_header(3, 2, 0);
    put_matrix("known", 1, 256, TYPE_TQ2_0, 0);
    put_matrix("future", 1, 256, 999, 96);
    put_data("", 128, 32);
    struct checkpoint *checkpoint = opened(saved());
    const tare_tensor_info *tensor;
    FAILS(checkpoint_use_tensor(checkpoint, "known", &tensor, &test.error), TARE_ERROR_UNSUPPORTED,
          "model.gguf: tensor 'known' has the type TQ2_0");
    FAILS(checkpoint_use_tensor(checkpoint, "future", &tensor, &test.error), TARE_ERROR_UNSUPPORTED,
          "type number 999");
    FAILS(checkpoint_use_tensor(checkpoint, "other", &tensor, &test.error), TARE_ERROR_FORMAT,
          "lacks the tensor 'other'");
    checkpoint_close(checkpoint);
}

Test(gguf, opens_a_huge_sparse_file_in_little_memory) {
    put_header(3, 1, 0);
    put_matrix("huge", 1 << 17, 1 << 17, TYPE_F32, 0);
    cr_assert_eq(truncate(saved(), 96 + (INT64_C(1) << 36)), 0);
    uint64_t before = test.held_bytes;
    struct checkpoint *checkpoint = opened("model.gguf");
    cr_assert_eq(checkpoint_tensor_at(checkpoint, 0)->bytes, UINT64_C(1) << 36);
    cr_assert_lt(checkpoint_peak_bytes(checkpoint), 128 << 10);
    /* The rest is the source, which the runtime made. */
    cr_assert_lt(test.held_bytes - before - checkpoint_held_bytes(checkpoint), 512);
    checkpoint_close(checkpoint);
}

Test(gguf, refuses_other_versions) {
    put_header(1, 0, 0);
    FAILS(try_open(saved()), TARE_ERROR_UNSUPPORTED, "model.gguf: is GGUF version 1");
    put_header(4, 0, 0);
    FAILS(try_open(saved()), TARE_ERROR_UNSUPPORTED, "is GGUF version 4");
    put_header(0x03000000, 0, 0);
    FAILS(try_open(saved()), TARE_ERROR_UNSUPPORTED, "big-endian");
}

Test(gguf, refuses_impossible_settings) {
    put_header(3, 0, UINT64_MAX);
    FAILS(try_open(saved()), TARE_ERROR_FORMAT, "settings; the limit is 65536");
    put_header(3, 0, 1);
    put_array("list", U64, UINT64_C(1) << 61);
    FAILS(try_open(saved()), TARE_ERROR_FORMAT, "header longer than the limit");
    put_header(3, 0, 1);
    put_number("text", STRING, UINT64_MAX, 8);
    FAILS(try_open(saved()), TARE_ERROR_FORMAT, "header longer than the limit");
    put_header(3, 0, 1);
    put_number("odd", 13, 0, 8);
    FAILS(try_open(saved()), TARE_ERROR_FORMAT, "unknown type 13");
    put_header(3, 0, 1);
    put_number("general.alignment", U32, 0, 4);
    FAILS(try_open(saved()), TARE_ERROR_FORMAT, "general.alignment");
    put_header(3, 0, 1);
    put_array("deep", ARRAY, 1);
    for (int depth = 0; depth < 20; depth++) {
        put(ARRAY, 4);
        put(1, 8);
    }
    FAILS(try_open(saved()), TARE_ERROR_FORMAT, "nested deeper");
}

Test(gguf, refuses_impossible_tensors) {
    static const struct {
        const char *name;
        uint64_t rows, columns, offset;
        const char *words;
    } cases[] = {
        {"b", UINT64_C(1) << 32, UINT64_C(1) << 32, 64, "more values than the limit"},
        {"b", 0, UINT64_C(1) << 63, 64, "more values than the limit"},
        {"b", 32, 1, 64, "rows of 1 values, but Q8_0 comes in blocks of 32"},
        {"b", 1, 32, 65, "not aligned to 32"},
        {"b", 1, 32, UINT64_MAX - 31, "impossible offset"},
        {"a", 1, 32, 64, "two tensors are named 'a'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_header(3, 2, 0);
        put_matrix("a", 1, 32, TYPE_Q8_0, 0);
        put_matrix(cases[i].name, cases[i].rows, cases[i].columns, TYPE_Q8_0, cases[i].offset);
        put_data("", 128, 32);
        FAILS(try_open(saved()), TARE_ERROR_FORMAT, cases[i].words);
    }
}

Test(gguf, says_where_a_file_is_cut) {
    size_t header_bytes = put_sample(3, 0);
    cut_at_every_length(saved(), header_bytes, gguf.bytes);
}

Test(gguf, survives_damage_and_refused_memory) {
    put_sample(3, 64);
    refuse_each_allocation(try_open, saved());
    damage_each_byte("model.gguf", 1, try_open, "model.gguf");
}

#define PART(number) "m-0000" #number "-of-00003.gguf"

static void save_part(const char *path, uint64_t index, const char *tensor, uint64_t total) {
    put_header(3, tensor != NULL, 3);
    put_number("split.no", U16, index, 2);
    put_number("split.count", U16, 3, 2);
    put_number("split.tensors.count", I32, total, 4);
    if (tensor) {
        put_matrix(tensor, 1, 2, TYPE_F32, 0);
        put_data(tensor, 8, 32);
    }
    write_bytes(path, gguf.data, gguf.bytes);
}

/* The first has settings alone, as it may. */
static void save_parts(void) {
    save_part(PART(1), 0, NULL, 2);
    save_part(PART(2), 1, "two", 2);
    save_part(PART(3), 2, "three", 2);
}

Test(gguf, takes_any_part_for_a_split_file) {
    save_parts();
    static const char *const paths[] = {PART(1), "./" PART(2), PART(3)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct checkpoint *checkpoint = opened(paths[i]);
        cr_assert_eq(checkpoint_tensor_count(checkpoint), 2);
        cr_assert_eq(checkpoint_setting(checkpoint, "split.no")->integer, 0);
        tensor_with(checkpoint, "two", "two");
        tensor_with(checkpoint, "three", "three");
        checkpoint_close(checkpoint);
    }
    refuse_each_allocation(try_open, PART(2));
    damage_each_byte(PART(2), 1, try_open, PART(2));
}

Test(gguf, names_the_part_that_is_wrong) {
    save_parts();
    cr_assert_eq(truncate(PART(3), (off_t)gguf.bytes - 1), 0);
    FAILS(try_open(PART(1)), TARE_ERROR_FORMAT, PART(3) ": is cut short in its data");
    write_text(PART(3), "Entry not found");
    FAILS(try_open(PART(1)), TARE_ERROR_FORMAT, PART(3) ": is not a GGUF file");
    save_part(PART(3), 1, "three", 2);
    FAILS(try_open(PART(1)), TARE_ERROR_FORMAT, PART(3) ": is not the part that its name says");
    save_part(PART(3), 2, "two", 2);
    FAILS(try_open(PART(1)), TARE_ERROR_FORMAT, "two tensors are named 'two'");
    save_part(PART(3), 2, NULL, 2);
    FAILS(try_open(PART(1)), TARE_ERROR_FORMAT, "hold 1 tensors instead of 2");
    unlink(PART(3));
    FAILS(try_open(PART(2)), TARE_ERROR_FILE, PART(3) ": is missing, and is part 3 of 3");
    cr_assert_eq(rename(PART(1), "m.gguf"), 0);
    FAILS(try_open("m.gguf"), TARE_ERROR_FILE, "must end in -00001-of-00003.gguf");
    FAILS(try_open(PART(2)), TARE_ERROR_FILE, PART(1) ": is missing");
}
