/* What the command reads from a hub and from its caches, with memory in place of the network.
 *
 * The first letter of the first file's name chooses the reader; see `run`. */
#include "cli/devices/costs.h"
#include "cli/fetch/header.h"
#include "cli/hub/gather.h"
#include "runtime/devices/costs.h"
#include "runtime/runtime.h"
#include "support/cache.h"
#include "support/memory.h"
#include "support/numbers.h"
#include "tests/fuzz/containers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMS "tests/models/fixtures/forms/"
#define LISTING(names) "{\"sha\":\"c\",\"siblings\":[{\"rfilename\":\"" names "\"}]}"
#define AND "\"},{\"rfilename\":\""

/* The caches. No name from an input is ever part of a path that is opened. */
static struct path folder;
static const tare_memory_file *served;
static uint64_t served_bytes;

static void set_up(void) {
    static const char *const below[] = {"", "/snapshots", "/snapshots/c"};
    folder = path_format("%s", fuzz_scratch_folder());
    FUZZ_REQUIRE(!setenv("HF_HUB_CACHE", folder.text, 1));
    for (size_t i = 0; i < COUNT_OF(below); i++)
        mkdir(path_format("%s/models--a--b%s", folder.text, below[i]).text, 0700);
}

static void seed(void) {
    FUZZ_SEED(fuzz_text("listing", LISTING("config.json" AND "vocab.json" AND "merges.txt" AND
                                           "1_Pooling/config.json" AND "d/s" AND "v" AND
                                           "pytorch_model.bin.index.json" AND VOICE_INDEX)),
              fuzz_text("a/b", "\xEF\xBB\xBF{\"weight_map\":{\"a\":\"d/s\",\"b\":\"d/s\"},"
                               "\"voice\":{\"fine_prompt\":\"v\"}}"));
    FUZZ_SEED(fuzz_text("listing", LISTING("a-00001-of-00002.gguf" AND "a-00002-of-00002.gguf")),
              fuzz_text("a/b", ""));
    FUZZ_SEED(fuzz_text("listing", LISTING("a.gguf" AND "d/b.gguf")), fuzz_text("a/b/a.gguf", ""));
    FUZZ_SEED(fuzz_text("listing", LISTING("d/../a.gguf")), fuzz_text("a/b", ""));
    FUZZ_SEED(fuzz_text("listing", LISTING("config.json" AND "tokenizer.json" AND
                                           "model.safetensors" AND VOICE_INDEX AND "d/./v")),
              fuzz_text("a/b", "{\"voice\":{\"a\":\"config.json\",\"b\":\"d/./v\"}}"));
    FUZZ_SEED(fuzz_gguf("h.gguf", 0, 1));
    FUZZ_SEED(fuzz_safetensors("h.safetensors", 'a'));
    FUZZ_SEED(fuzz_file("h.pt", FORMS "records.pt"));
    FUZZ_SEED(fuzz_file("h.pt", FORMS "records-zip64.pt"));
    FUZZ_SEED(fuzz_text("given", "{\"cpu\":{\"node_seconds\":1e-6,\"copy_seconds\":2,"
                                 "\"product_bytes_per_second\":{\"other\":3,\"f16\":1e9}}}"));
    FUZZ_SEED(fuzz_text("measured", "AAAAAAAA"));
    FUZZ_SEED(fuzz_text("cache", "tare cache 0123456789abcdef\nA"));
}

static const char *write_file(const char *path, const tare_memory_file *contents) {
    /* Truncating a file in place makes some file systems write it out. */
    unlink(path);
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(file && fwrite(contents->data, 1, contents->bytes, file) == contents->bytes &&
                 !fclose(file));
    return path;
}

/* ---- A listing, then a reference and the contents of every index ---- */

static tare_status obtain(const struct gathering *gathering, const char *name, bool has_weights,
                          tare_error *error) {
    (void)has_weights, (void)error;
    static const char *const indexes[] = {"model.safetensors.index.json",
                                          "pytorch_model.bin.index.json", VOICE_INDEX};
    struct path enclosed = path_format("/%s/", name);
    FUZZ_REQUIRE(!strstr(enclosed.text, "/../") && !strstr(enclosed.text, "//"));
    FUZZ_REQUIRE(json_object_get(gathering->names, name));
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        if (strcmp(name, indexes[i]) == 0)
            write_file(repository_file(gathering->repository, true, indexes[i]).text,
                       gathering->context);
    return TARE_OK;
}

static void read_listing(tare_memory_file *files) {
    struct repository repository;
    json_t *names = NULL;
    if (files[1].name &&
        fuzz_ok(repository_parse(files[1].name, "voice", &repository, &fuzz_error)) &&
        fuzz_ok(listing_parse(files->data, files->bytes, &repository, &names, &fuzz_error))) {
        FUZZ_REQUIRE(!strchr(repository.commit, '/') && repository.commit[0] != '.');
        strcpy(repository.folder, "models--a--b");
        strcpy(repository.commit, "c");
        enum need need = strlen(files->name) % (NEED_WEIGHTS + 1);
        struct gathering gathering = {&repository, names, need, true, obtain, &files[1]};
        struct path model;
        fuzz_ok(gather(&gathering, &model, &fuzz_error));
    }
    json_decref(names);
}

/* ---- A file of weights, of which a plan downloads the header ---- */

tare_status client_read(struct client *client, const struct remote_file *file, uint64_t first,
                        uint64_t end, int descriptor, struct progress *progress,
                        tare_error *error) {
    (void)client, (void)progress, (void)error;
    served_bytes += end - first;
    FUZZ_REQUIRE(first <= end && end <= file->bytes && served_bytes <= 2 * file->bytes);
    FUZZ_REQUIRE(pwrite(descriptor, (const char *)served->data + first, end - first,
                        (off_t)first) == (ssize_t)(end - first));
    return TARE_OK;
}

static tare_checkpoint *open_checkpoint(const char *name, const void *data, uint64_t bytes) {
    const tare_memory_file files[] = {{name, data, bytes}, {0}};
    tare_checkpoint *checkpoint = NULL;
    fuzz_ok(tare_checkpoint_open_memory(fuzz_runtime, files, &checkpoint, &fuzz_error));
    return checkpoint;
}

/* Where a zip archive's tensors lie is worked out from the habits of torch.save, so only other
 * formats must give what the whole file gives. */
static void download_header(const tare_memory_file *file) {
    int descriptor = memfd_create("sparse", 0);
    char *sparse = malloc(file->bytes);
    served = file;
    served_bytes = 0;
    FUZZ_REQUIRE(!header_download(&(struct client){.step_bytes = 1},
                                  &(struct remote_file){.bytes = file->bytes}, descriptor,
                                  &fuzz_error));
    FUZZ_REQUIRE(pread(descriptor, sparse, file->bytes + 1, 0) == (ssize_t)file->bytes);
    tare_checkpoint *whole = open_checkpoint(file->name, file->data, file->bytes);
    tare_checkpoint *header = whole ? open_checkpoint(file->name, sparse, file->bytes) : NULL;
    const tare_tensor_info *tensor;
    for (uint32_t i = 0; (tensor = tare_checkpoint_tensor(whole, i)) && *sparse != 'P'; i++) {
        const tare_tensor_info *same = tare_checkpoint_find_tensor(header, tensor->name);
        FUZZ_REQUIRE(same && same->offset == tensor->offset && same->bytes == tensor->bytes);
    }
    tare_checkpoint_release(header);
    tare_checkpoint_release(whole);
    free(sparse);
    close(descriptor);
}

/* ---- Costs ---- */

static void check_runtime(const tare_costs *const *given) {
    tare_runtime_options options = fuzz_runtime_options;
    options.cache_folder = folder.text;
    options.costs = given;
    tare_runtime *runtime = NULL;
    FUZZ_REQUIRE(!tare_runtime_create(&options, &runtime, &fuzz_error));
    const tare_costs *costs = tare_runtime_device(runtime, 0)->costs;
    for (size_t at = offsetof(tare_costs, launch_seconds); at < sizeof *costs;) {
        double figure;
        memcpy(&figure, (const char *)costs + at, sizeof figure);
        FUZZ_REQUIRE(isnormal(figure) && figure > 0);
        at += sizeof figure;
    }
    tare_runtime_release(runtime);
}

static void read_given_costs(const tare_memory_file *file) {
    struct cost_file *costs;
    struct path path = path_format("%s/given", folder.text);
    if (fuzz_ok(cost_file_read(write_file(path.text, file), &costs, &fuzz_error)))
        check_runtime(costs->list);
    cost_file_free(costs);
}

/* The runtime writes them, so that the checksum is right. */
static void read_measured_costs(const tare_memory_file *file) {
    const size_t first = offsetof(tare_costs, launch_seconds);
    tare_costs costs = {0};
    memcpy((char *)&costs + first, file->data, min_u64(file->bytes, sizeof costs - first));
    struct device device = fuzz_runtime->devices.items[0];
    tare_host host = fuzz_runtime->host;
    host.cache_folder = folder.text;
    costs_record(&device, &host, &costs);
    check_runtime(NULL);
}

/* The envelope of costs and of compiled pipelines. */
static void read_cache_file(const tare_memory_file *file) {
    uint64_t bytes;
    write_file(path_format("%s/cached", folder.text).text, file);
    memory_free(cache_read(&fuzz_allocator, folder.text, "cached", 64, &bytes));
    FUZZ_REQUIRE(bytes <= 64);
}

static void run(const uint8_t *data, size_t bytes) {
    tare_memory_file *files = fuzz_split_files(data, bytes);
    switch (files->name ? files->name[0] : 0) {
    case 'l':
        read_listing(files);
        break;
    case 'h':
        download_header(files);
        break;
    case 'g':
        read_given_costs(files);
        break;
    case 'm':
        read_measured_costs(files);
        break;
    case 'c':
        read_cache_file(files);
        break;
    }
    fuzz_free_files(files);
}

const struct fuzzer fuzzer = {
    .seed = seed, .set_up = set_up, .run = run, .max_input_bytes = 4 << 10, .brief_runs = 8000};
