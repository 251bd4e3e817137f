/* The containers alone, from small inputs: GGUF, safetensors, JSON, indexes, zip, pickle and npy.
 *
 * If the first file is empty, it becomes a zip archive of the others, with the right sizes and
 * checksums. If its name ends in .npz, it is read as a voice; and if that name is "chunks",
 * as JSON in which a chunk ends at the first tab. */
#include "models/bark/voice.h"
#include "models/formats/gguf.h"
#include "models/formats/json.h"
#include "models/formats/zip.h"
#include "support/cache.h"
#include "support/numbers.h"
#include "tests/fuzz/containers.h"
#include "tests/models/formats/zip_writer.h"

#define FORMS "tests/models/fixtures/forms/"
#define VOICES "tests/models/bark/fixtures/"

static const struct recipe RECIPE = {
    .semantic = {.text_tokens = 5, .end_token = 100},
    .coarse = {.history_tokens = 8},
    .fine = {.history_frames = 3, .codebook_count = 8},
    .codebook_size = 32,
};

/* ---- Seeds ---- */

static tare_memory_file member_of(const char *path, const char *name) {
    const tare_allocator *allocator = &fuzz_allocator;
    struct file file;
    struct zip zip;
    struct zip_member member;
    FUZZ_REQUIRE(!file_open((struct place){.runtime = fuzz_runtime}, path, &file, &fuzz_error) &&
                 !zip_open(&zip, &file, UINT16_MAX, allocator, &fuzz_error) &&
                 !zip_find_stored(&zip, name, &member, &fuzz_error));
    void *data = malloc(member.bytes);
    char *inner_path;
    FUZZ_REQUIRE(!tare_source_read(file.source, member.offset, data, member.bytes, &fuzz_error) &&
                 asprintf(&inner_path, "a/%s", name) > 0);
    zip_close(&zip);
    file_finish(&file, TARE_OK, NULL);
    return (tare_memory_file){inner_path, data, member.bytes};
}

static void seed_pickle(const char *path) {
    static const char values[] = "abcdefghijklmnopqrstuvwx";
    FUZZ_SEED(fuzz_text("a.pt", ""), member_of(path, "data.pkl"), fuzz_text("a/data/0", values),
              fuzz_text("a/data/1", values), fuzz_text("a/data/2", values),
              fuzz_text("a/data/3", values));
}

static void seed(void) {
    static const char *const archives[] = {FORMS "records.pt", FORMS "records-zip64.pt",
                                           FORMS "compressed.pt"};
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        FUZZ_SEED(fuzz_file("a.pt", archives[i]));
    seed_pickle(FORMS "records.pt");
    seed_pickle(FORMS "records-protocol-4.pt");
    seed_pickle(FORMS "nested.pt");
    FUZZ_SEED(fuzz_gguf("a.gguf", 0, 1));
    FUZZ_SEED(fuzz_gguf("a-00002-of-00002.gguf", 1, 2), fuzz_gguf("a-00001-of-00002.gguf", 0, 2));
    FUZZ_SEED(fuzz_safetensors("model.safetensors", 'a'));
    FUZZ_SEED(fuzz_text("config.json", "\xEF\xBB\xBF{\"a\":[NaN,-Infinity,1E3,{\"b\":null}],"
                                       "\"c\":\"\\u00e9\\n\",\"d\":true,\"e\":-12}"),
              fuzz_text("generation_config.json", "{\"a\":0.5}"),
              fuzz_text("model.safetensors.index.json",
                        "{\"weight_map\":{\"a\":\"a.safetensors\",\"b\":\"d/b\",\"b\":\"d/b\"}}"),
              fuzz_safetensors("a.safetensors", 'a'), fuzz_safetensors("d/b", 'b'));
    FUZZ_SEED(fuzz_text("chunks", "{\"a\":[Infi\tnity,NaN,-1.5E3,true,\"\\\"\\u00e9\xC3\xA9\"]}"));
    FUZZ_SEED(fuzz_file("a.npz", VOICES "brief.npz"));
    FUZZ_SEED(fuzz_file("a.npz", VOICES "compressed.npz"));
    FUZZ_SEED(fuzz_text("a.npz", ""), member_of(VOICES "brief.npz", "semantic_prompt.npy"),
              member_of(VOICES "brief.npz", "coarse_prompt.npy"),
              member_of(VOICES "brief.npz", "fine_prompt.npy"));
}

/* ---- Reading ---- */

/* Checks a tree, and adds it to a hash. */
static void walk(const struct value *value, uint64_t *hash) {
    if (value->kind == VALUE_STRING)
        *hash = cache_hash(*hash, value->string, value->count + 1);
    else if (value->kind < VALUE_STRING)
        *hash = cache_hash(*hash, &value->integer, sizeof value->integer);
    for (uint32_t i = 0; tare_value_item((const tare_value *)value, i); i++) {
        const char *name = value->items[i].name;
        FUZZ_REQUIRE(!name == (value->kind == VALUE_ARRAY));
        *hash = cache_hash(*hash, name, name ? strlen(name) : 0);
        walk(&value->items[i], hash);
    }
    if (value->kind != VALUE_STORED)
        return;
    const struct stored_array *array = value->stored;
    struct reader reader = reader_start(array->file, array->offset, &fuzz_allocator, &fuzz_error);
    struct value item;
    for (uint32_t i = 0; i < value->count; i++)
        gguf_next_item(&reader, array, &item);
    FUZZ_REQUIRE(!reader_finish(&reader) && reader.offset <= array->offset + array->bytes);
}

static void read_checkpoint(const tare_memory_file *files) {
    struct checkpoint *checkpoint;
    if (!fuzz_ok(checkpoint_open_memory(fuzz_runtime, files, CHECKPOINT_FOR_TENSORS, &checkpoint,
                                        &fuzz_error)))
        return;
    uint64_t hash = 0;
    walk((const struct value *)checkpoint_metadata(checkpoint, NULL), &hash);
    const tare_value *notes = checkpoint_metadata(checkpoint, "__metadata__");
    if (notes)
        walk((const struct value *)notes, &hash);
    const tare_tensor_info *tensor;
    for (uint32_t i = 0; (tensor = checkpoint_tensor_at(checkpoint, i)); i++) {
        FUZZ_REQUIRE(checkpoint_find_tensor(checkpoint, tensor->name) == tensor);
        FUZZ_REQUIRE(saturating_add(tensor->offset, tensor->bytes) <=
                     tare_source_bytes(tensor->source));
        const tare_type_info *type = tare_type_describe(tensor->type);
        FUZZ_REQUIRE(!type ||
                     tensor->bytes * type->block_values == tensor->value_count * type->block_bytes);
    }
    checkpoint_close(checkpoint);
}

/* 0 if it is refused. */
static uint64_t hash_json(const char *text, size_t bytes) {
    const tare_memory_file files[] = {{"a", text, bytes}, {0}};
    struct region region = {.allocator = &fuzz_allocator};
    struct value root;
    uint64_t hash = 0;
    if (fuzz_ok(json_read_file((struct place){fuzz_runtime, NULL, files}, "a", NULL, &region, &root,
                               &fuzz_error))) {
        hash = 1;
        walk(&root, &hash);
    }
    region_free(&region);
    return hash;
}

static void read_in_chunks(const tare_memory_file *file) {
    const char *tab = memchr(file->data, '\t', file->bytes);
    if (!tab || *(const char *)file->data != '{')
        return;
    size_t before = tab - (const char *)file->data, after = file->bytes - before - 1;
    char *padded = malloc(READER_CHUNK_BYTES + after), *text = padded + READER_CHUNK_BYTES - before;
    memset(padded, ' ', READER_CHUNK_BYTES);
    memcpy(mempcpy(text, file->data, before), tab + 1, after);
    FUZZ_REQUIRE(hash_json(text, before + after) == hash_json(padded, READER_CHUNK_BYTES + after));
    free(padded);
}

static void read_voice(const tare_memory_file *files) {
    struct voice voice = voice_shape(&RECIPE);
    for (struct track *track = voice.tracks; track < voice.tracks + TRACK_COUNT; track++)
        track->values = calloc(track->capacity, track->width * sizeof *track->values);
    struct place place = {.runtime = fuzz_runtime, .files = files};
    bool is_read = fuzz_ok(voice_read_archive(&voice, place, files->name, &fuzz_error));
    for (struct track *track = voice.tracks; track < voice.tracks + TRACK_COUNT; track++) {
        for (uint32_t i = 0; is_read && i < track->count * track->width; i++)
            FUZZ_REQUIRE(track->values[i] >= 0 && track->values[i] < track->limit);
        free(track->values);
    }
}

static void run(const uint8_t *data, size_t bytes) {
    tare_memory_file *files = fuzz_split_files(data, bytes);
    if (files->name && !files->bytes) {
        size_t archive_bytes;
        free((void *)files->data);
        files->data = zip_write(files + 1, &archive_bytes);
        files->bytes = archive_bytes;
    }
    if (files->name && strstr(files->name, ".npz"))
        read_voice(files);
    else if (files->name && strcmp(files->name, "chunks") == 0)
        read_in_chunks(files);
    else
        read_checkpoint(files);
    fuzz_free_files(files);
}

const struct fuzzer fuzzer = {
    .seed = seed, .run = run, .max_input_bytes = 4 << 10, .brief_runs = 12000};
