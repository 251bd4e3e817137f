/* A safetensors file is the length of a JSON header, that header, and the tensors' data. */
#include "models/formats/safetensors.h"

#include "models/formats/contents.h"
#include "models/formats/json.h"
#include "models/formats/reader.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { LENGTH_BYTES = 8, MAX_RANK = 16 };

static const char SINGLE_FILE[] = "model.safetensors";

/* Of any other type, the header itself gives the size. */
static const struct file_type TYPES[] = {
    {"F32", TARE_TYPE_F32, 1, 4},
    {"F16", TARE_TYPE_F16, 1, 2},
    {"BF16", TARE_TYPE_BF16, 1, 2},
    {"I32", TARE_TYPE_I32, 1, 4},
};

/* ---- One file ---- */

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

static tare_status take_tensor(void *checkpoint, const struct value *record, uint32_t name_bytes,
                               tare_error *error) {
    if (strcmp(record->name, "__metadata__") == 0)
        return TARE_OK;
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

    struct checkpoint_tensor *tensor;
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

static tare_status read_header(struct checkpoint *checkpoint, const struct file *file,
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

static tare_status read_file(struct checkpoint *checkpoint, const char *name, tare_error *error) {
    struct file file;
    tare_status status = file_open(checkpoint->runtime, checkpoint->path, name, &file, error);
    if (status)
        return status;
    if (!memory_reserve(&checkpoint->meter.allocator, &checkpoint->shards,
                        checkpoint->shard_count + 1, sizeof(tare_source *)))
        return file_finish(&file, fail_memory(error, "reading it"), error);
    tare_source_retain(file.source);
    checkpoint->shards[checkpoint->shard_count++] = file.source;
    return file_finish(&file, read_header(checkpoint, &file, error), error);
}

static tare_status index_tensors(struct checkpoint *checkpoint, tare_error *error) {
    tare_status status = contents_index_tensors(checkpoint, error);
    if (status)
        error_prefix(error, "%s", checkpoint->path);
    return status;
}

static tare_status read_single(struct checkpoint *checkpoint, const char *name, tare_error *error) {
    tare_status status = read_file(checkpoint, name, error);
    return status ? status : index_tensors(checkpoint, error);
}

/* ---- Shards ---- */

/* Judged by the name alone, because the Hugging Face cache is made of links that lead outside. */
static bool stays_inside(const struct value *shard) {
    const char *name = value_string(shard);
    if (!name || !*name || *name == '/' || strlen(name) != shard->count)
        return false;
    while (*name) {
        size_t length = strcspn(name, "/");
        if (length == 2 && memcmp(name, "..", 2) == 0)
            return false;
        name += length + (name[length] == '/');
    }
    return true;
}

static tare_status read_shards(struct checkpoint *checkpoint, const struct value *map,
                               tare_error *error) {
    const char *folder = checkpoint->path;
    const char *names[MAX_SOURCES];
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->count; i++) {
        const struct value *shard = &map->items[i];
        if (!stays_inside(shard))
            return fail(error, TARE_ERROR_FORMAT,
                        "%s: " SAFETENSORS_INDEX " puts '%s' in a file that is not in this folder",
                        folder, shard->name);
        uint32_t known = count;
        while (known > 0 && strcmp(names[known - 1], shard->string) != 0)
            known--;
        if (known > 0)
            continue;
        if (count == MAX_SOURCES)
            return fail(error, TARE_ERROR_FORMAT, "%s: has more shards than the limit of %d",
                        folder, MAX_SOURCES);
        if (!file_exists(folder, shard->string))
            return fail(error, TARE_ERROR_FILE,
                        "%s: lacks the shard %s, which " SAFETENSORS_INDEX " lists", folder,
                        shard->string);
        names[count++] = shard->string;
        tare_status status = read_file(checkpoint, shard->string, error);
        if (status)
            return status;
    }
    tare_status status = index_tensors(checkpoint, error);
    for (uint32_t i = 0; !status && i < map->count; i++)
        if (!checkpoint_find_tensor(checkpoint, map->items[i].name))
            status = fail(error, TARE_ERROR_FORMAT,
                          "%s: the shard %s lacks '%s', which " SAFETENSORS_INDEX " puts there",
                          folder, map->items[i].string, map->items[i].name);
    return status;
}

static tare_status follow_index(struct checkpoint *checkpoint, const struct value *index,
                                const char *chosen, tare_error *error) {
    const struct value *map = value_member(index, "weight_map");
    if (!map || map->kind != VALUE_OBJECT)
        return fail(error, TARE_ERROR_FORMAT, "%s: " SAFETENSORS_INDEX " has no weight_map",
                    checkpoint->path);
    bool is_sharded = !chosen;
    for (uint32_t i = 0; !is_sharded && i < map->count; i++)
        is_sharded = value_equals(&map->items[i], chosen);
    return is_sharded ? read_shards(checkpoint, map, error)
                      : read_single(checkpoint, chosen, error);
}

static tare_status read_index(struct checkpoint *checkpoint, const char *chosen,
                              tare_error *error) {
    struct region region = {.allocator = &checkpoint->meter.allocator};
    struct value index;
    tare_status status = json_read_file(checkpoint->runtime, checkpoint->path, SAFETENSORS_INDEX,
                                        NULL, &region, &index, error);
    if (!status)
        status = follow_index(checkpoint, &index, chosen, error);
    region_free(&region);
    return status;
}

/* True for a name like model-00001-of-00002.safetensors. */
static bool is_shard_name(const char *name) {
    const char *of = strstr(name, "-of-");
    return of && of > name && strspn(of - 1, "0123456789") && strspn(of + 4, "0123456789");
}

tare_status safetensors_read(struct checkpoint *checkpoint, const char *chosen, tare_error *error) {
    static const char *const pickles[] = {"pytorch_model.bin", "pytorch_model.bin.index.json"};
    const char *folder = checkpoint->path;
    /* As in transformers, a single file comes before an index that was left beside it. */
    if (!chosen && file_exists(folder, SINGLE_FILE))
        return read_single(checkpoint, SINGLE_FILE, error);
    if (file_exists(folder, SAFETENSORS_INDEX))
        return read_index(checkpoint, chosen, error);
    if (chosen && is_shard_name(chosen))
        return fail(error, TARE_ERROR_FILE, "%s: lacks " SAFETENSORS_INDEX ", and %s is one shard",
                    folder, chosen);
    if (chosen)
        return read_single(checkpoint, chosen, error);
    for (size_t i = 0; i < COUNT_OF(pickles); i++)
        if (file_exists(folder, pickles[i]))
            return fail(error, TARE_ERROR_UNSUPPORTED,
                        "%s: has its weights only as a PyTorch pickle (%s), which tare does not "
                        "read; use safetensors or GGUF",
                        folder, pickles[i]);
    return fail(error, TARE_ERROR_FILE, "%s: has no weights: neither %s nor " SAFETENSORS_INDEX,
                folder, SINGLE_FILE);
}
