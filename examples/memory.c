/* Opens a model that is already in memory:  example-memory <MODEL.gguf */
#include <stdio.h>
#include <sys/mman.h>
#include <tare/models.h>
#include <unistd.h>

int main(void) {
    off_t bytes = lseek(STDIN_FILENO, 0, SEEK_END);
    void *data = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (data == MAP_FAILED) {
        fputs("usage: example-memory <MODEL.gguf\n", stderr);
        return 2;
    }
    tare_error error;
    tare_model *model = NULL;
    const tare_memory_file files[] = {{"model.gguf", data, bytes}, {NULL}};
    tare_model_open_memory(NULL, files, NULL, &model, &error);

    int failed = !model || tare_model_load(model, NULL, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("loaded a %s\n", tare_model_describe(model)->family);
    tare_model_release(model);
    munmap(data, bytes);
    return failed;
}
