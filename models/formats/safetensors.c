/* A safetensors file is the length of a JSON header, that header, and the tensors' data. */
#include "models/formats/safetensors.h"

#include "models/formats/contents.h"
#include "models/formats/json.h"
#include "models/formats/reader.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { LENGTH_BYTES = 8, MAX_RANK = 16 };

static const char NOTES[] = "__metadata__";

/* Of any other type, the header itself gives the size. */
static const struct file_type TYPES[] = {
    {"F32", TARE_TYPE_F32, 1, 4},
    {"F16", TARE_TYPE_F16, 1, 2},
    {"BF16", TARE_TYPE_BF16, 1, 2},
    {"I32", TARE_TYPE_I32, 1, 4},
};

static bool read_shape(const struct value *list, uint64_t shape[MAX_RANK]) {
    if (!list || list->kind != VALUE_ARRAY || list->count > MAX_RANK)
        return false;
    for (uint32_t axis = 0; axis < list->count; axis++) {
        if (value_natural(&list->items[axis]) < 0)
            return false;
        shape[axis] = (uint64_t)list->items[axis].integer;
    }
    return true;
}

/* The format allows only strings here. */
static tare_status keep_notes(struct checkpoint *checkpoint, const struct value *notes,
                              tare_error *error) {
    if (checkpoint->header_notes.name || notes->kind != VALUE_OBJECT)
        return TARE_OK;
    struct region *region = &checkpoint->region;
    struct value *items = region_allocate(region, notes->count + 1, sizeof *items);
    if (!items)
        return fail_memory(error, "reading it");
    uint32_t count = 0;
    for (uint32_t i = 0; i < notes->count; i++) {
        const struct value *note = &notes->items[i];
        if (note->kind != VALUE_STRING)
            continue;
        struct value *copy = &items[count++];
        *copy = (struct value){region_string(region, note->name), VALUE_STRING, note->count,
                               .string = region_copy(region, note->string, note->count)};
        if (!copy->name || !copy->string)
            return fail_memory(error, "reading it");
    }
    checkpoint->header_notes = (struct value){NOTES, VALUE_OBJECT, count, .items = items};
    return TARE_OK;
}

static tare_status take_tensor(void *checkpoint, const struct value *record, uint32_t name_bytes,
                               tare_error *error) {
    if (strcmp(record->name, NOTES) == 0)
        return keep_notes(checkpoint, record, error);
    struct file_type type = {.name = value_string(value_member(record, "dtype"))};
    const struct value *list = value_member(record, "shape");
    const struct value *offsets = value_member(record, "data_offsets");
    int64_t begin = value_natural(value_item(offsets, 0));
    int64_t end = value_natural(value_item(offsets, 1));
    uint64_t shape[MAX_RANK];
    if (!type.name || !read_shape(list, shape) || begin < 0 || end < begin)
        return fail(error, TARE_ERROR_FORMAT,
                    "tensor '%s' lacks a valid dtype, shape or data_offsets", record->name);
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (strcmp(TYPES[i].name, type.name) == 0)
            type = TYPES[i];

    tare_tensor_info *tensor;
    tare_status status = contents_add_tensor(checkpoint, record->name, name_bytes, &type,
                                             list->count, shape, &tensor, error);
    if (status)
        return status;
    if (type.type && tensor->bytes != (uint64_t)(end - begin))
        return fail(error, TARE_ERROR_FORMAT,
                    "tensor '%s' has %" PRId64 " bytes, but its shape needs %" PRIu64, tensor->name,
                    end - begin, tensor->bytes);
    tensor->offset = (uint64_t)begin;
    tensor->bytes = (uint64_t)(end - begin);
    return TARE_OK;
}

tare_status safetensors_read(struct checkpoint *checkpoint, const struct file *file,
                             tare_error *error) {
    static const struct json_stream records = {.take = take_tensor};
    struct json_options options = {&records, 1, checkpoint, .offset = LENGTH_BYTES};
    memcpy(&options.bytes, file->head, LENGTH_BYTES);
    if (file->bytes <= LENGTH_BYTES && options.bytes <= UINT32_MAX)
        return file_fail_cut(file, FILE_HEADER, LENGTH_BYTES + max_u64(options.bytes, 2), error);
    if (file->head[LENGTH_BYTES] != '{' || options.bytes == 0 || options.bytes > UINT32_MAX)
        return file_fail_foreign(file, "a safetensors file", error);

    uint32_t first = checkpoint->tensor_count;
    struct value root;
    tare_status status = json_read(file, &options, &checkpoint->region, &root, error);
    if (status)
        return status;
    return contents_place_tensors(checkpoint, first, file, LENGTH_BYTES + options.bytes, error);
}
