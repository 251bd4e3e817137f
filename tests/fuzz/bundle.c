/* Several files as one input. A mark parts them, so a mutation may change the size of any. */
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARK_BYTES = sizeof FUZZ_FILE_MARK - 1 };

void fuzz_seed_files(const tare_memory_file *files) {
    char *input;
    size_t bytes;
    FILE *stream = open_memstream(&input, &bytes);
    FUZZ_REQUIRE(stream);
    for (; files->name; files++) {
        fprintf(stream, FUZZ_FILE_MARK "%s\n", files->name);
        fwrite(files->data, 1, files->bytes, stream);
    }
    fclose(stream);
    fuzz_seed(input, bytes);
    free(input);
}

tare_memory_file fuzz_file(const char *name, const char *path) {
    size_t bytes;
    const uint8_t *data = fuzz_read(path, &bytes);
    return (tare_memory_file){strdup(name), data, bytes};
}

tare_memory_file fuzz_text(const char *name, const char *text) {
    return (tare_memory_file){strdup(name), strdup(text), strlen(text)};
}

static void free_each(const tare_memory_file *files) {
    for (; files->name; files++) {
        free((void *)files->name);
        free((void *)files->data);
    }
}

void fuzz_seed_and_free(const tare_memory_file *files) {
    fuzz_seed_files(files);
    free_each(files);
}

void fuzz_seed_folder(const char *folder, const char *const *names) {
    tare_memory_file files[FUZZ_MAX_FILES + 1] = {0};
    for (int i = 0; names[i]; i++) {
        FUZZ_REQUIRE(i < FUZZ_MAX_FILES);
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        files[i] = fuzz_file(names[i], path);
    }
    fuzz_seed_and_free(files);
}

tare_memory_file *fuzz_split_files(const uint8_t *data, size_t bytes) {
    tare_memory_file *files = calloc(FUZZ_MAX_FILES + 1, sizeof *files);
    FUZZ_REQUIRE(files);
    const char *end = (const char *)data + bytes;
    const char *mark = memmem(data, bytes, FUZZ_FILE_MARK, MARK_BYTES);
    for (int i = 0; mark && i < FUZZ_MAX_FILES; i++) {
        const char *name = mark + MARK_BYTES, *feed = memchr(name, '\n', end - name);
        if (!feed)
            break;
        const char *start = feed + 1;
        mark = memmem(start, end - start, FUZZ_FILE_MARK, MARK_BYTES);
        size_t size = (mark ? mark : end) - start;
        void *copy = malloc(size);
        FUZZ_REQUIRE(copy);
        files[i] = (tare_memory_file){strndup(name, feed - name), memcpy(copy, start, size), size};
    }
    return files;
}

void fuzz_free_files(tare_memory_file *files) {
    free_each(files);
    free(files);
}
