#include "tests/fuzz/containers.h"

#include "tests/models/formats/gguf_bytes.h"

#include <stdio.h>
#include <stdlib.h>

static tare_memory_file copy_of(const char *name, const void *data, size_t bytes) {
    void *copy = malloc(bytes);
    FUZZ_REQUIRE(copy);
    return (tare_memory_file){strdup(name), memcpy(copy, data, bytes), bytes};
}

tare_memory_file fuzz_gguf(const char *name, uint32_t part, uint32_t part_count) {
    enum { Q4_0 = 2, BLOCK_VALUES = 32, BLOCK_BYTES = 18, ALIGNMENT = 2 };
    put_header(3, 1, 9);
    /* First, since a download that stops too early shows only if much of the header is left. */
    put_array("d", ARRAY, 1);
    put(F32, 4);
    put(1, 8);
    put(0, 4);
    put_number("general.alignment", U32, ALIGNMENT, 4);
    put_number("split.no", U16, part, 2);
    put_number("split.count", U16, part_count, 2);
    put_number("split.tensors.count", I32, part_count, 4);
    put_text("a", "text");
    put_number("b", F64, 1, 8);
    put_array("c", BOOL, 2);
    put(1, 2);
    put_array("tokenizer.", STRING, 1);
    put_string("token");

    put_string(part ? "x" : "y");
    put(2, 4);
    put(BLOCK_VALUES, 8);
    put(1, 8);
    put(Q4_0, 4);
    put(0, 8);
    return copy_of(name, gguf.data, gguf.bytes + ALIGNMENT + BLOCK_BYTES);
}

tare_memory_file fuzz_safetensors(const char *name, char letter) {
    struct {
        uint64_t header_bytes;
        char text[128];
    } file = {0};
    file.header_bytes = sprintf(file.text,
                                "{\"__metadata__\":{\"format\":\"pt\"},\"%c\":{\"dtype\":\"F16\","
                                "\"shape\":[2,1],\"data_offsets\":[0,4]}}",
                                letter);
    return copy_of(name, &file, sizeof file.header_bytes + file.header_bytes + 4);
}
