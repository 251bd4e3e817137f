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

static tare_memory_file *new_list(void) {
    tare_memory_file *files = calloc(FUZZ_MAX_FILES + 1, sizeof *files);
    FUZZ_REQUIRE(files);
    return files;
}

void fuzz_seed_folder(const char *folder, const char *const *names) {
    tare_memory_file *files = new_list();
    for (int i = 0; names[i]; i++) {
        FUZZ_REQUIRE(i < FUZZ_MAX_FILES);
        char path[PATH_MAX];
        size_t bytes;
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        const uint8_t *data = fuzz_read(path, &bytes);
        files[i] = (tare_memory_file){strdup(names[i]), data, bytes};
    }
    fuzz_seed_files(files);
    fuzz_free_files(files);
}

tare_memory_file *fuzz_split_files(const uint8_t *data, size_t bytes) {
    tare_memory_file *files = new_list();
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
    for (tare_memory_file *file = files; file->name; file++) {
        free((void *)file->name);
        free((void *)file->data);
    }
    free(files);
}
