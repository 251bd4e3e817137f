#include "models/formats/shards.h"

#include "models/formats/contents.h"
#include "models/formats/json.h"
#include "models/formats/pytorch.h"
#include "models/formats/safetensors.h"
#include "models/formats/zip.h"
#include "support/error.h"
#include "support/numbers.h"

struct form {
    const char *single;
    const char *index;
    tare_status (*read)(struct checkpoint *checkpoint, const struct file *file, tare_error *error);
};

static const struct form SAFETENSORS = {"model.safetensors", SAFETENSORS_INDEX, safetensors_read};
static const struct form PYTORCH = {"pytorch_model.bin", PYTORCH_INDEX, pytorch_read};

static const struct form *form_of(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, ".safetensors") == 0 ? &SAFETENSORS : &PYTORCH;
}

bool shards_is_weights(const char *name, const struct file *file) {
    return form_of(name) == &SAFETENSORS || zip_has_magic(file);
}

static tare_status read_file(struct checkpoint *checkpoint, const struct form *form,
                             const char *name, tare_error *error) {
    struct file file;
    tare_status status = file_open(checkpoint_place(checkpoint), name, &file, error);
    if (status)
        return status;
    status = contents_keep_source(checkpoint, &file, error);
    return file_finish(&file, status ? status : form->read(checkpoint, &file, error), error);
}

static bool names_shard(const void *items, uint32_t index, const char *name, size_t length) {
    (void)length;
    return strcmp(((const struct value *)items)[index].string, name) == 0;
}

static tare_status fail_lacking(const struct checkpoint *checkpoint, const struct form *form,
                                const struct value *entry, tare_error *error) {
    return fail(error, TARE_ERROR_FORMAT, "%s: the shard %s lacks '%s', which %s puts there",
                checkpoint->path, entry->string, entry->name, form->index);
}

/* A shard must add a tensor, so an index cannot have one file read again under other names. */
static tare_status read_shard(struct checkpoint *checkpoint, const struct form *form,
                              const struct value *entry, tare_error *error) {
    if (checkpoint->shard_count == MAX_SOURCES)
        return fail(error, TARE_ERROR_FORMAT, "%s: has more shards than the limit of %d",
                    checkpoint->path, MAX_SOURCES);
    if (!file_exists(checkpoint_place(checkpoint), entry->string))
        return fail(error, TARE_ERROR_FILE, "%s: lacks the shard %s, which %s lists",
                    checkpoint->path, entry->string, form->index);
    uint32_t first = checkpoint->tensor_count;
    tare_status status = read_file(checkpoint, form, entry->string, error);
    return status || checkpoint->tensor_count > first
               ? status
               : fail_lacking(checkpoint, form, entry, error);
}

static tare_status read_shards(struct checkpoint *checkpoint, const struct form *form,
                               const struct value *map, tare_error *error) {
    struct lookup shards;
    if (!lookup_create(&shards, &checkpoint->meter.allocator, min_u64(map->count, MAX_SOURCES + 1)))
        return fail_memory(error, "opening a model");
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && i < map->count; i++) {
        const struct value *entry = &map->items[i];
        if (!file_stays_inside(entry))
            status = fail(error, TARE_ERROR_FORMAT,
                          "%s: %s puts '%s' in a file that is not in this folder", checkpoint->path,
                          form->index, entry->name);
        else if (lookup_insert(&shards, names_shard, map->items, entry->string, entry->count, i))
            status = read_shard(checkpoint, form, entry, error);
    }
    memory_free(shards.slots);
    for (uint32_t i = 0; !status && i < map->count; i++)
        if (!checkpoint_find_tensor(checkpoint, map->items[i].name))
            status = fail_lacking(checkpoint, form, &map->items[i], error);
    return status;
}

static tare_status follow_index(struct checkpoint *checkpoint, const struct form *form,
                                const struct value *index, const char *chosen, tare_error *error) {
    const struct value *map = value_member(index, "weight_map");
    if (!map || map->kind != VALUE_OBJECT)
        return fail(error, TARE_ERROR_FORMAT, "%s: %s has no weight_map", checkpoint->path,
                    form->index);
    if (map->count > MAX_TENSORS)
        return fail(error, TARE_ERROR_FORMAT, "%s: %s lists more tensors than the limit of %d",
                    checkpoint->path, form->index, MAX_TENSORS);
    bool is_sharded = !chosen;
    for (uint32_t i = 0; !is_sharded && i < map->count; i++)
        is_sharded = value_equals(&map->items[i], chosen);
    return is_sharded ? read_shards(checkpoint, form, map, error)
                      : read_file(checkpoint, form, chosen, error);
}

static tare_status read_index(struct checkpoint *checkpoint, const struct form *form,
                              const char *chosen, tare_error *error) {
    struct region region = {.allocator = &checkpoint->meter.allocator};
    struct value index;
    tare_status status =
        json_read_file(checkpoint_place(checkpoint), form->index, NULL, &region, &index, error);
    if (!status)
        status = follow_index(checkpoint, form, &index, chosen, error);
    region_free(&region);
    return status;
}

/* True for a name like model-00001-of-00002.safetensors. */
static bool is_shard_name(const char *name) {
    const char *of = strstr(name, "-of-");
    return of && of > name && strspn(of - 1, "0123456789") && strspn(of + 4, "0123456789");
}

static tare_status read_chosen(struct checkpoint *checkpoint, const char *name, tare_error *error) {
    const struct form *form = form_of(name);
    if (file_exists(checkpoint_place(checkpoint), form->index))
        return read_index(checkpoint, form, name, error);
    if (is_shard_name(name))
        return fail(error, TARE_ERROR_FILE, "%s: lacks %s, and %s is one shard", checkpoint->path,
                    form->index, name);
    return read_file(checkpoint, form, name, error);
}

tare_status shards_read(struct checkpoint *checkpoint, const char *chosen, tare_error *error) {
    if (chosen)
        return read_chosen(checkpoint, chosen, error);
    /* In the order of transformers: a single file comes before an index that was left beside it. */
    static const struct form *const forms[] = {&SAFETENSORS, &PYTORCH, NULL};
    for (const struct form *const *form = forms; *form; form++) {
        if (file_exists(checkpoint_place(checkpoint), (*form)->single))
            return read_file(checkpoint, *form, (*form)->single, error);
        if (file_exists(checkpoint_place(checkpoint), (*form)->index))
            return read_index(checkpoint, *form, NULL, error);
    }
    return fail(error, TARE_ERROR_FILE, "%s: has no weights: no %s or %s, and no index of shards",
                checkpoint->path, SAFETENSORS.single, PYTORCH.single);
}
