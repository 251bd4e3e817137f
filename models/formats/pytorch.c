/* The file is a zip archive. Its member data.pkl describes each tensor as a call,
 *
 *     _rebuild_tensor_v2(("storage", type, key, device, length), first, shape, strides, ...)
 *
 * and the member data/<key> holds the storage's values, of which tensors may share any part. */
#include "models/formats/pytorch.h"

#include "models/formats/contents.h"
#include "models/formats/pickle.h"
#include "models/formats/zip.h"
#include "support/numbers.h"

#include <stdio.h>

enum { MAX_RANK = 16, MAX_MEMBERS = 2 * MAX_TENSORS };

static const char TENSOR[] = "torch._utils._rebuild_tensor_v2";
static const char PARAMETER[] = "torch._utils._rebuild_parameter";

static const struct {
    const char *storage;
    struct file_type type;
} TYPES[] = {
    {"torch.FloatStorage", {"F32", TARE_TYPE_F32, 1, 4}},
    {"torch.HalfStorage", {"F16", TARE_TYPE_F16, 1, 2}},
    {"torch.BFloat16Storage", {"BF16", TARE_TYPE_BF16, 1, 2}},
    {"torch.IntStorage", {"I32", TARE_TYPE_I32, 1, 4}},
    {"torch.DoubleStorage", {"F64", TARE_TYPE_NONE, 1, 8}},
    {"torch.LongStorage", {"I64", TARE_TYPE_NONE, 1, 8}},
    {"torch.ShortStorage", {"I16", TARE_TYPE_NONE, 1, 2}},
    {"torch.CharStorage", {"I8", TARE_TYPE_NONE, 1, 1}},
    {"torch.ByteStorage", {"U8", TARE_TYPE_NONE, 1, 1}},
    {"torch.BoolStorage", {"BOOL", TARE_TYPE_NONE, 1, 1}},
    {"torch.ComplexFloatStorage", {"C64", TARE_TYPE_NONE, 1, 8}},
};

/* Like a type that tare lacks, this is an error only if the tensor is used. */
static const struct file_type STRIDED = {.name = "'non-contiguous'"};

struct record {
    const struct file_type *type;
    const char *key;
    int64_t first;
    uint32_t rank;
    uint64_t shape[MAX_RANK];
};

static const struct file_type *find_type(const char *storage) {
    for (size_t i = 0; storage && i < COUNT_OF(TYPES); i++)
        if (strcmp(storage, TYPES[i].storage) == 0)
            return &TYPES[i].type;
    return NULL;
}

static bool is_known(const char *name) {
    return strcmp(name, TENSOR) == 0 || strcmp(name, PARAMETER) == 0 || find_type(name);
}

/* Null unless the object is a call of that function. */
static const struct pickle_object *arguments_of(const struct pickle_object *object,
                                                const char *function) {
    const char *name = pickle_text(pickle_item(object, PICKLE_CALL, 0), PICKLE_NAME);
    return name && strcmp(name, function) == 0 ? pickle_item(object, PICKLE_CALL, 1) : NULL;
}

static const struct pickle_object *at(const struct pickle_object *tuple, uint32_t index) {
    return pickle_item(tuple, PICKLE_TUPLE, index);
}

static bool read_record(const struct pickle_object *arguments, struct record *record) {
    const struct pickle_object *storage = pickle_item(at(arguments, 0), PICKLE_REFERENCE, 0);
    const struct pickle_object *shape = at(arguments, 2);
    record->type = find_type(pickle_text(at(storage, 1), PICKLE_NAME));
    record->key = pickle_text(at(storage, 2), PICKLE_TEXT);
    record->first = pickle_natural(at(arguments, 1));
    if (!record->type || !record->key || record->first < 0 || !shape ||
        shape->kind != PICKLE_TUPLE || shape->count > MAX_RANK)
        return false;
    record->rank = shape->count;
    uint64_t dense_stride = 1;
    for (uint32_t axis = record->rank; axis-- > 0;) {
        int64_t size = pickle_natural(at(shape, axis));
        int64_t stride = pickle_natural(at(at(arguments, 3), axis));
        if (size < 0 || stride < 0)
            return false;
        if (size > 1 && (uint64_t)stride != dense_stride)
            record->type = &STRIDED;
        record->shape[axis] = (uint64_t)size;
        dense_stride = saturating_multiply(dense_stride, max_u64((uint64_t)size, 1));
    }
    return true;
}

static tare_status add_tensor(struct checkpoint *checkpoint, const struct zip *zip,
                              const struct pickle_object *name,
                              const struct pickle_object *arguments, tare_error *error) {
    struct record record;
    if (!read_record(arguments, &record))
        return fail(error, TARE_ERROR_FORMAT, "tensor '%s' lacks a valid storage, shape or strides",
                    name->text);
    char path[128];
    snprintf(path, sizeof path, "data/%.100s", record.key);
    struct zip_member storage;
    tare_tensor_info *tensor;
    tare_status status = zip_find_stored(zip, path, &storage, error);
    if (!status)
        status = contents_add_tensor(checkpoint, name->text, name->count, record.type, record.rank,
                                     record.shape, &tensor, error);
    if (status)
        return status;
    uint64_t start = saturating_multiply((uint64_t)record.first, record.type->block_bytes);
    if (saturating_add(start, tensor->bytes) > storage.bytes)
        return fail(error, TARE_ERROR_FORMAT, "tensor '%s' reaches past the end of its storage",
                    tensor->name);
    tensor->source = zip->file->source;
    tensor->offset = storage.offset + start;
    return TARE_OK;
}

static tare_status add_tensors(struct checkpoint *checkpoint, const struct zip *zip,
                               const struct pickle_object *root, tare_error *error) {
    uint32_t first = checkpoint->tensor_count;
    const struct pickle_entry *entry = root->kind == PICKLE_DICTIONARY ? root->first : NULL;
    for (; entry; entry = entry->next) {
        const struct pickle_object *wrapped = at(arguments_of(entry->value, PARAMETER), 0);
        const struct pickle_object *arguments =
            arguments_of(wrapped ? wrapped : entry->value, TENSOR);
        if (!arguments || entry->key->kind != PICKLE_TEXT)
            continue;
        tare_status status = add_tensor(checkpoint, zip, entry->key, arguments, error);
        if (status)
            return status;
    }
    if (checkpoint->tensor_count == first)
        return fail(
            error, TARE_ERROR_UNSUPPORTED,
            "holds no dictionary from names to tensors; save the model's state_dict() alone");
    return TARE_OK;
}

/* Older files do not say, and are taken for little-endian, as PyTorch takes them. */
static tare_status check_byte_order(const struct zip *zip, tare_error *error) {
    struct zip_member order;
    char first = 'l';
    if (!zip_has(zip, "byteorder"))
        return TARE_OK;
    tare_status status = zip_find_stored(zip, "byteorder", &order, error);
    if (!status && order.bytes)
        status = tare_source_read(zip->file->source, order.offset, &first, 1, error);
    if (!status && first != 'l')
        return fail(error, TARE_ERROR_UNSUPPORTED, "is big-endian; tare reads little-endian files");
    return status;
}

static tare_status read_archive(struct checkpoint *checkpoint, const struct zip *zip,
                                tare_error *error) {
    if (!zip_has(zip, "data.pkl"))
        return fail(error, TARE_ERROR_FORMAT, "is a zip archive, but not a PyTorch checkpoint");
    struct zip_member pickle;
    tare_status status = check_byte_order(zip, error);
    if (!status)
        status = zip_find_stored(zip, "data.pkl", &pickle, error);
    if (status)
        return status;
    struct region region = {.allocator = &checkpoint->meter.allocator};
    struct reader reader = reader_start(zip->file, pickle.offset, region.allocator, error);
    const struct pickle_object *root = pickle_read(&reader, pickle.bytes, is_known, &region);
    status = reader_finish(&reader);
    if (root)
        status = add_tensors(checkpoint, zip, root, error);
    region_free(&region);
    return status;
}

tare_status pytorch_read(struct checkpoint *checkpoint, const struct file *file,
                         tare_error *error) {
    if (!zip_has_magic(file))
        return file_fail_foreign(file, "a PyTorch checkpoint", error);
    struct zip zip;
    tare_status status = zip_open(&zip, file, MAX_MEMBERS, &checkpoint->meter.allocator, error);
    if (!status)
        status = read_archive(checkpoint, &zip, error);
    zip_close(&zip);
    return status;
}
