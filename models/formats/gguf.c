/* A GGUF file is a magic number, a version, two counts, the settings, a record for each tensor,
 * padding to the alignment, and the tensors' data. */
#include "models/formats/gguf.h"

#include "models/formats/contents.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_SETTINGS = 1 << 16,
    MAX_DEPTH = 8,
    MAX_ALIGNMENT = 1 << 30,
    MAX_SETTINGS_BYTES = 64 << 20,
    /* Anything longer stays in the file. */
    MAX_KEPT_ITEMS = 4096,
    MAX_KEPT_STRING_BYTES = 1 << 20,
    DEFAULT_ALIGNMENT = 32
};

enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, VALUE_TYPE_COUNT };

/* For a string or an array, the least that it takes. */
static const uint8_t VALUE_BYTES[VALUE_TYPE_COUNT] = {
    [U8] = 1,   [I8] = 1,     [U16] = 2,    [I16] = 2, [U32] = 4, [I32] = 4, [F32] = 4,
    [BOOL] = 1, [STRING] = 8, [ARRAY] = 12, [U64] = 8, [I64] = 8, [F64] = 8,
};

/* Types that tare lacks are here so that they can be named, and their size checked. */
static const struct file_type TENSOR_TYPES[] = {
    [0] = {"F32", TARE_TYPE_F32, 1, 4},          [1] = {"F16", TARE_TYPE_F16, 1, 2},
    [2] = {"Q4_0", TARE_TYPE_Q4_0, 32, 18},      [3] = {"Q4_1", TARE_TYPE_Q4_1, 32, 20},
    [6] = {"Q5_0", TARE_TYPE_Q5_0, 32, 22},      [7] = {"Q5_1", TARE_TYPE_Q5_1, 32, 24},
    [8] = {"Q8_0", TARE_TYPE_Q8_0, 32, 34},      [9] = {"Q8_1", TARE_TYPE_NONE, 32, 36},
    [10] = {"Q2_K", TARE_TYPE_Q2_K, 256, 84},    [11] = {"Q3_K", TARE_TYPE_Q3_K, 256, 110},
    [12] = {"Q4_K", TARE_TYPE_Q4_K, 256, 144},   [13] = {"Q5_K", TARE_TYPE_Q5_K, 256, 176},
    [14] = {"Q6_K", TARE_TYPE_Q6_K, 256, 210},   [15] = {"Q8_K", TARE_TYPE_NONE, 256, 292},
    [16] = {"IQ2_XXS", TARE_TYPE_NONE, 256, 66}, [17] = {"IQ2_XS", TARE_TYPE_NONE, 256, 74},
    [18] = {"IQ3_XXS", TARE_TYPE_NONE, 256, 98}, [19] = {"IQ1_S", TARE_TYPE_NONE, 256, 50},
    [20] = {"IQ4_NL", TARE_TYPE_IQ4_NL, 32, 18}, [21] = {"IQ3_S", TARE_TYPE_NONE, 256, 110},
    [22] = {"IQ2_S", TARE_TYPE_NONE, 256, 82},   [23] = {"IQ4_XS", TARE_TYPE_IQ4_XS, 256, 136},
    [24] = {"I8", TARE_TYPE_NONE, 1, 1},         [25] = {"I16", TARE_TYPE_NONE, 1, 2},
    [26] = {"I32", TARE_TYPE_I32, 1, 4},         [27] = {"I64", TARE_TYPE_NONE, 1, 8},
    [28] = {"F64", TARE_TYPE_NONE, 1, 8},        [29] = {"IQ1_M", TARE_TYPE_NONE, 256, 56},
    [30] = {"BF16", TARE_TYPE_BF16, 1, 2},       [34] = {"TQ1_0", TARE_TYPE_NONE, 256, 54},
    [35] = {"TQ2_0", TARE_TYPE_NONE, 256, 66},   [39] = {"MXFP4", TARE_TYPE_NONE, 32, 17},
    [40] = {"NVFP4", TARE_TYPE_NONE, 64, 36},    [41] = {"Q1_0", TARE_TYPE_NONE, 128, 18},
};

bool gguf_has_magic(const struct file *file) {
    return memcmp(file->head, "GGUF", min_u64(file->bytes, 4)) == 0;
}

/* ---- Settings ---- */

static inline uint64_t read_count(struct reader *reader, size_t bytes, uint64_t limit,
                                  const char *what) {
    uint64_t count = reader_unsigned(reader, bytes);
    if (count <= limit)
        return count;
    reader_fail(reader, TARE_ERROR_FORMAT, "declares %" PRIu64 " %s; the limit is %" PRIu64, count,
                what, limit);
    return 0;
}

static uint32_t read_value_type(struct reader *reader) {
    uint32_t type = (uint32_t)reader_unsigned(reader, 4);
    if (type < VALUE_TYPE_COUNT)
        return type;
    reader_fail(reader, TARE_ERROR_FORMAT, "has a setting of the unknown type %u", type);
    return U8;
}

static void read_number(struct reader *reader, uint32_t type, struct value *value) {
    /* The long arrays have items of 4 bytes, and a constant size makes those one load. */
    uint64_t bits = VALUE_BYTES[type] == 4 ? reader_unsigned(reader, 4)
                                           : reader_unsigned(reader, VALUE_BYTES[type]);
    value->kind = VALUE_REAL;
    if (type == F32) {
        float real;
        memcpy(&real, &bits, sizeof real);
        value->real = real;
    } else if (type == F64) {
        memcpy(&value->real, &bits, sizeof value->real);
    } else if (type == U64 && bits > INT64_MAX) {
        value->real = (double)bits;
    } else if (type == BOOL) {
        value->kind = VALUE_BOOLEAN;
        value->boolean = bits != 0;
    } else {
        bool is_narrow_signed = type == I8 || type == I16 || type == I32;
        int64_t sign = is_narrow_signed ? INT64_C(1) << (8 * VALUE_BYTES[type] - 1) : 0;
        value->kind = VALUE_INTEGER;
        value->integer = ((int64_t)bits ^ sign) - sign;
    }
}

bool gguf_next_item(struct reader *reader, const struct stored_array *array, struct value *item) {
    *item = (struct value){.kind = VALUE_NULL};
    if (array->item_type == STRING) {
        item->kind = VALUE_STRING;
        item->count = (uint32_t)read_count(reader, 8, MAX_KEPT_STRING_BYTES, "bytes in a string");
        item->string = reader_take(reader, item->count);
    } else if (array->item_type != ARRAY) {
        read_number(reader, array->item_type, item);
    }
    return !reader->status;
}

static void skip_items(struct reader *reader, uint32_t type, uint64_t count, uint32_t depth) {
    uint64_t least_bytes = saturating_multiply(count, VALUE_BYTES[type]);
    if (!reader_expect(reader, least_bytes))
        return;
    if (type == STRING) {
        for (; count > 0 && !reader->status; count--)
            reader_skip(reader, reader_unsigned(reader, 8));
    } else if (type != ARRAY) {
        reader_skip(reader, least_bytes);
    } else if (depth == MAX_DEPTH) {
        reader_fail(reader, TARE_ERROR_FORMAT, "has arrays nested deeper than the limit of %d",
                    MAX_DEPTH);
    } else {
        for (; count > 0 && !reader->status; count--) {
            uint32_t inner = read_value_type(reader);
            skip_items(reader, inner, reader_unsigned(reader, 8), depth + 1);
        }
    }
}

/* Zeroed memory for a setting. */
static void *allocate(struct reader *reader, struct region *region, uint64_t count, size_t bytes) {
    if (region->total_bytes > MAX_SETTINGS_BYTES)
        reader_fail(reader, TARE_ERROR_FORMAT, "holds more settings than the limit of %s",
                    size_text(MAX_SETTINGS_BYTES).text);
    void *memory = reader->status ? NULL : region_allocate(region, count, bytes);
    if (!memory)
        reader_fail_memory(reader);
    return memory;
}

static struct value store(struct reader *reader, struct region *region, uint32_t type,
                          uint64_t count) {
    uint64_t offset = reader->offset;
    skip_items(reader, type, count, 1);
    struct stored_array *stored = allocate(reader, region, 1, sizeof *stored);
    if (stored)
        *stored = (struct stored_array){reader->file, offset, reader->offset - offset, type};
    return (struct value){.kind = VALUE_STORED, .count = (uint32_t)count, .stored = stored};
}

static const char *read_text(struct reader *reader, struct region *region, uint64_t bytes) {
    const char *text = reader_take(reader, bytes);
    char *copy = allocate(reader, region, bytes + 1, 1);
    return text && copy ? memcpy(copy, text, bytes) : NULL;
}

static struct value read_value(struct reader *reader, struct region *region, uint32_t type,
                               bool keep_arrays) {
    if (type != STRING && type != ARRAY) {
        struct value number = {0};
        read_number(reader, type, &number);
        return number;
    }
    uint32_t item_type = type == ARRAY ? read_value_type(reader) : U8;
    uint64_t count = reader_unsigned(reader, 8);
    if (type == STRING && count <= MAX_KEPT_STRING_BYTES)
        return (struct value){.kind = VALUE_STRING,
                              .count = (uint32_t)count,
                              .string = read_text(reader, region, count)};
    if (!keep_arrays || count > MAX_KEPT_ITEMS || item_type == ARRAY)
        return store(reader, region, item_type, count);
    struct value *items = allocate(reader, region, count, sizeof *items);
    for (uint64_t i = 0; items && i < count; i++)
        items[i] = read_value(reader, region, item_type, false);
    return (struct value){.kind = VALUE_ARRAY, .count = (uint32_t)count, .items = items};
}

static void read_settings(struct reader *reader, struct region *region, uint64_t count,
                          struct value *settings) {
    static const char vocabulary[] = "tokenizer.";
    struct value *items = allocate(reader, region, count, sizeof *items);
    for (uint64_t i = 0; items && i < count; i++) {
        const char *name =
            read_text(reader, region, read_count(reader, 8, MAX_NAME_BYTES, "bytes in a key"));
        if (!name)
            return;
        items[i] = read_value(reader, region, read_value_type(reader),
                              strncmp(name, vocabulary, sizeof vocabulary - 1) != 0);
        items[i].name = name;
    }
    if (!reader->status)
        *settings = (struct value){.kind = VALUE_OBJECT, .count = (uint32_t)count, .items = items};
}

/* ---- Tensors ---- */

static void read_tensor(struct reader *reader, struct checkpoint *checkpoint, uint64_t alignment) {
    char name[MAX_NAME_BYTES];
    uint64_t name_bytes = read_count(reader, 8, MAX_NAME_BYTES, "bytes in a tensor's name");
    const char *text = reader_take(reader, name_bytes);
    if (!text)
        return;
    memcpy(name, text, name_bytes);
    uint64_t shape[TARE_MAX_RANK];
    uint32_t rank = (uint32_t)read_count(reader, 4, TARE_MAX_RANK, "axes in a tensor");
    for (uint32_t axis = rank; axis-- > 0;)
        shape[axis] = reader_unsigned(reader, 8);
    uint32_t number = (uint32_t)reader_unsigned(reader, 4);
    uint64_t offset = reader_unsigned(reader, 8);
    if (reader->status)
        return;

    char unknown[24];
    struct file_type type = {.name = unknown};
    if (number < COUNT_OF(TENSOR_TYPES) && TENSOR_TYPES[number].name)
        type = TENSOR_TYPES[number];
    else
        snprintf(unknown, sizeof unknown, "number %u", number);
    tare_tensor_info *tensor;
    reader->status = contents_add_tensor(checkpoint, name, name_bytes, &type, rank, shape, &tensor,
                                         reader->error);
    if (reader->status)
        return;
    tensor->offset = offset;
    if (offset % alignment)
        reader_fail(reader, TARE_ERROR_FORMAT,
                    "tensor '%s' has the offset %" PRIu64 ", which is not aligned to %" PRIu64,
                    tensor->name, offset, alignment);
}

static void read_tensors(struct reader *reader, struct checkpoint *checkpoint,
                         const struct value *settings, uint64_t count) {
    uint32_t first = checkpoint->tensor_count;
    const struct value *setting = value_member(settings, "general.alignment");
    int64_t alignment = setting ? value_natural(setting) : DEFAULT_ALIGNMENT;
    if (alignment < 1 || alignment > MAX_ALIGNMENT) {
        reader_fail(reader, TARE_ERROR_FORMAT, "general.alignment is not an integer from 1 to %d",
                    MAX_ALIGNMENT);
        return;
    }
    for (uint64_t i = 0; i < count && !reader->status; i++)
        read_tensor(reader, checkpoint, (uint64_t)alignment);
    if (!reader->status)
        reader->status =
            contents_place_tensors(checkpoint, first, reader->file,
                                   round_up(reader->offset, (uint64_t)alignment), reader->error);
}

tare_status gguf_read(struct checkpoint *checkpoint, const struct file *file,
                      enum checkpoint_purpose purpose, struct region *region,
                      struct value *settings, tare_error *error) {
    *settings = (struct value){.kind = VALUE_OBJECT};
    struct reader reader = reader_start(file, 0, &checkpoint->meter.allocator, error);
    reader_skip(&reader, 4);
    uint32_t version = (uint32_t)reader_unsigned(&reader, 4);
    if (version && version % 0x10000 == 0)
        reader_fail(&reader, TARE_ERROR_UNSUPPORTED,
                    "is a big-endian GGUF file; tare reads little-endian ones");
    if (version != 2 && version != 3)
        reader_fail(&reader, TARE_ERROR_UNSUPPORTED, "is GGUF version %u; tare reads 2 and 3",
                    version);
    uint64_t tensor_count = read_count(&reader, 8, MAX_TENSORS, "tensors");
    read_settings(&reader, region, read_count(&reader, 8, MAX_SETTINGS, "settings"), settings);
    if (purpose != CHECKPOINT_FOR_TOKENIZER)
        read_tensors(&reader, checkpoint, settings, tensor_count);
    return reader_finish(&reader);
}
