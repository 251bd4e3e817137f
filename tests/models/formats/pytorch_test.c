/* Files that torch.save wrote, from scripts/make_model_fixtures.py. */
#include "tests/models/formats/opening.h"

static void begin(void) {
    begin_files();
    write_text("config.json", "{}");
}

TestSuite(pytorch, .init = begin, .fini = end_files);

#define FORM(name) (TARE_SOURCE_DIR "/tests/models/fixtures/forms/" name)

static const char WEIGHTS[] = "pytorch_model.bin";

/* Makes a fixture the folder's weights, with the first `text`, if any, replaced by as many bytes.
 */
static size_t install(const char *path, const char *text, const char *replacement) {
    size_t bytes;
    char *data = read_bytes(path, &bytes);
    if (text) {
        char *found = memmem(data, bytes, text, strlen(text));
        CHECK(found && strlen(text) == strlen(replacement), "%s", text);
        for (; *replacement; replacement++)
            *found++ = *replacement;
    }
    write_bytes(WEIGHTS, data, bytes);
    free(data);
    return bytes;
}

static const tare_tensor_info *expect_values(const struct checkpoint *checkpoint, const char *name,
                                             tare_type type, const void *values, size_t bytes) {
    const tare_tensor_info *tensor;
    char data[32];
    SUCCEEDS(checkpoint_use_tensor(checkpoint, name, &tensor, &test.error));
    CHECK(tensor->type == type && tensor->bytes == bytes, "%s", name);
    SUCCEEDS(tare_source_read(tensor->source, tensor->offset, data, bytes, &test.error));
    CHECK(memcmp(data, values, bytes) == 0, "%s", name);
    return tensor;
}

Test(pytorch, finds_tensors_in_place) {
    static const char *const paths[] = {FORM("records.pt"), FORM("records-protocol-4.pt"),
                                        FORM("records-zip64.pt")};
    static const float six[] = {0, 1, 2, 3, 4, 5};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        install(paths[i], NULL, NULL);
        struct checkpoint *checkpoint = opened(i ? "." : WEIGHTS);
        cr_assert_eq(checkpoint_tensor_count(checkpoint), 6);
        const tare_tensor_info *matrix =
            expect_values(checkpoint, "matrix", TARE_TYPE_F32, six, 24);
        cr_assert(matrix->rank == 2 && matrix->shape[0] == 2 && matrix->shape[1] == 3);
        cr_assert_eq(expect_values(checkpoint, "row", TARE_TYPE_F32, six + 3, 12)->offset,
                     matrix->offset + 12);
        expect_values(checkpoint, "parameter", TARE_TYPE_F16, &(uint16_t){0x3C00}, 2);
        cr_assert_eq(expect_values(checkpoint, "scalar", TARE_TYPE_I32, &(int32_t){7}, 4)->rank, 0);
        FAILS(checkpoint_use_tensor(checkpoint, "mask", &matrix, &test.error),
              TARE_ERROR_UNSUPPORTED, "'mask' has the type BOOL");
        FAILS(checkpoint_use_tensor(checkpoint, "transposed", &matrix, &test.error),
              TARE_ERROR_UNSUPPORTED, "non-contiguous");
        checkpoint_close(checkpoint);
    }
}

Test(pytorch, refuses_by_name_what_is_not_plain_tensors) {
    static const struct {
        const char *path, *text, *replacement;
        tare_status status;
        const char *words;
    } cases[] = {
        {FORM("module.pt"), NULL, NULL, TARE_ERROR_UNSUPPORTED,
         "pytorch_model.bin: its pickle asks for torch.nn.modules.activation.ReLU"},
        {FORM("records.pt"), "torch._utils\n_rebuild_tensor_v2", "some_package\nsome_function_name",
         TARE_ERROR_UNSUPPORTED, "asks for some_package.some_function_name"},
        {FORM("records.pt"), "\x80\x02}", "\x80\x02i", TARE_ERROR_UNSUPPORTED, "the opcode 0x69"},
        {FORM("records.pt"), "\x80\x02}", "\x80\x02t", TARE_ERROR_FORMAT, "a damaged pickle"},
        {FORM("records.pt"), "K\x02K\x03", "K\x03K\x03", TARE_ERROR_FORMAT,
         "'matrix' reaches past the end of its storage"},
        {FORM("records.pt"), "little", "big   ", TARE_ERROR_UNSUPPORTED, "big-endian"},
        {FORM("nested.pt"), NULL, NULL, TARE_ERROR_UNSUPPORTED, "state_dict()"},
        {FORM("compressed.pt"), NULL, NULL, TARE_ERROR_UNSUPPORTED, "is compressed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        install(cases[i].path, cases[i].text, cases[i].replacement);
        FAILS(try_open("."), cases[i].status, cases[i].words);
    }
}

Test(pytorch, comes_after_safetensors) {
    install(FORM("records.pt"), NULL, NULL);
    write_text("model.safetensors", "");
    FAILS(try_open("."), TARE_ERROR_FORMAT, "model.safetensors: is empty");
    SUCCEEDS(try_open(WEIGHTS));
}

Test(pytorch, notices_a_cut_at_any_length) {
    for (size_t bytes = install(FORM("records.pt"), NULL, NULL); bytes-- > 4;) {
        CHECK(truncate(WEIGHTS, (off_t)bytes) == 0);
        FAILS(try_open("."), TARE_ERROR_FORMAT, "pytorch_model.bin: is cut short");
    }
}

Test(pytorch, survives_damage_and_refused_memory) {
    install(FORM("records-zip64.pt"), NULL, NULL);
    refuse_each_allocation(try_open, ".");
    damage_each_byte(WEIGHTS, 1, try_open, ".");
    install(FORM("records-protocol-4.pt"), NULL, NULL);
    damage_each_byte(WEIGHTS, 1, try_open, ".");
}
