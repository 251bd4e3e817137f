#include "models/formats/shards.h"

#include "models/formats/contents.h"
#include "models/formats/json.h"
#include "models/formats/pytorch.h"
#include "models/formats/safetensors.h"
#include "models/formats/zip.h"
#include "support/error.h"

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

static tare_status read_single(struct checkpoint *checkpoint, const struct form *form,
                               const char *name, tare_error *error) {
    tare_status status = read_file(checkpoint, form, name, error);
    return status ? status : contents_index_tensors(checkpoint, error);
}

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

static tare_status read_shards(struct checkpoint *checkpoint, const struct form *form,
                               const struct value *map, tare_error *error) {
    const char *folder = checkpoint->path;
    const char *names[MAX_SOURCES];
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->count; i++) {
        const struct value *shard = &map->items[i];
        if (!stays_inside(shard))
            return fail(error, TARE_ERROR_FORMAT,
                        "%s: %s puts '%s' in a file that is not in this folder", folder,
                        form->index, shard->name);
        uint32_t known = count;
        while (known > 0 && strcmp(names[known - 1], shard->string) != 0)
            known--;
        if (known > 0)
            continue;
        if (count == MAX_SOURCES)
            return fail(error, TARE_ERROR_FORMAT, "%s: has more shards than the limit of %d",
                        folder, MAX_SOURCES);
        if (!file_exists(checkpoint_place(checkpoint), shard->string))
            return fail(error, TARE_ERROR_FILE, "%s: lacks the shard %s, which %s lists", folder,
                        shard->string, form->index);
        names[count++] = shard->string;
        tare_status status = read_file(checkpoint, form, shard->string, error);
        if (status)
            return status;
    }
    tare_status status = contents_index_tensors(checkpoint, error);
    for (uint32_t i = 0; !status && i < map->count; i++)
        if (!checkpoint_find_tensor(checkpoint, map->items[i].name))
            status =
                fail(error, TARE_ERROR_FORMAT, "%s: the shard %s lacks '%s', which %s puts there",
                     folder, map->items[i].string, map->items[i].name, form->index);
    return status;
}

static tare_status follow_index(struct checkpoint *checkpoint, const struct form *form,
                                const struct value *index, const char *chosen, tare_error *error) {
    const struct value *map = value_member(index, "weight_map");
    if (!map || map->kind != VALUE_OBJECT)
        return fail(error, TARE_ERROR_FORMAT, "%s: %s has no weight_map", checkpoint->path,
                    form->index);
    bool is_sharded = !chosen;
    for (uint32_t i = 0; !is_sharded && i < map->count; i++)
        is_sharded = value_equals(&map->items[i], chosen);
    return is_sharded ? read_shards(checkpoint, form, map, error)
                      : read_single(checkpoint, form, chosen, error);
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
    return read_single(checkpoint, form, name, error);
}

tare_status shards_read(struct checkpoint *checkpoint, const char *chosen, tare_error *error) {
    if (chosen)
        return read_chosen(checkpoint, chosen, error);
    /* In the order of transformers: a single file comes before an index that was left beside it. */
    static const struct form *const forms[] = {&SAFETENSORS, &PYTORCH, NULL};
    for (const struct form *const *form = forms; *form; form++) {
        if (file_exists(checkpoint_place(checkpoint), (*form)->single))
            return read_single(checkpoint, *form, (*form)->single, error);
        if (file_exists(checkpoint_place(checkpoint), (*form)->index))
            return read_index(checkpoint, *form, NULL, error);
    }
    return fail(error, TARE_ERROR_FILE, "%s: has no weights: no %s or %s, and no index of shards",
                checkpoint->path, SAFETENSORS.single, PYTORCH.single);
}
