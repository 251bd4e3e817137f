/* The public readers of files. */
#include "tests/models/harness.h"

#include "support/numbers.h"

TestSuite(checkpoint, .fini = end_test);

static tare_checkpoint *open_checkpoint(const char *name) {
    tare_runtime *runtime = open_runtime(0);
    tare_checkpoint *checkpoint;
    OK(tare_checkpoint_open(runtime, fixture(name), &checkpoint, &error));
    tare_runtime_release(runtime);
    return checkpoint;
}

/* Multiplies a row by a matrix of the checkpoint, which it releases before it plans. */
static const float *multiply(tare_checkpoint *checkpoint, const char *name, const float *row) {
    tare_graph *graph;
    tare_tensor matrix;
    OK(tare_graph_create(tare_checkpoint_runtime(checkpoint), &graph, &error));
    OK(tare_checkpoint_weight(checkpoint, name, graph, &matrix, &error));
    tare_checkpoint_release(checkpoint);
    tare_dim outputs = tare_graph_dim(graph, matrix, 0), inputs = tare_graph_dim(graph, matrix, 1);
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(1, inputs));
    tare_tensor y = tare_graph_output(graph, "y", tare_graph_matmul(graph, x, matrix));

    tare_plan *plan;
    tare_program *program;
    tare_session *session;
    OK(tare_plan_create(graph, NULL, &plan, &error));
    OK(tare_program_load(plan, NULL, &program, &error));
    OK(tare_session_open(program, &session, &error));
    memcpy(tare_session_view(session, x)->data, row, inputs * sizeof *row);
    OK(tare_session_run(session, 0, NULL, 0, &error));
    size_t bytes = outputs * sizeof *row;
    const float *result = memcpy(test_memory(bytes), tare_session_view(session, y)->data, bytes);
    tare_session_release(session);
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
    return result;
}

/* The matrix counts from 0 to 5, and has no config.json beside it. */
Test(checkpoint, a_tensor_serves_in_the_callers_graph) {
    const float row[] = {1, 10, 100};
    const float *result = multiply(open_checkpoint("forms/records.pt"), "matrix", row);
    cr_expect(result[0] == 210 && result[1] == 543);

    const char *path = fixture("forms/records.pt");
    const tare_memory_file files[] = {{"any", read_file(path), file_bytes(path)}, {0}};
    tare_checkpoint *checkpoint;
    OK(tare_checkpoint_open_memory(NULL, files, &checkpoint, &error));
    result = multiply(checkpoint, "matrix", row);
    cr_expect(result[0] == 210 && result[1] == 543);
}

Test(checkpoint, every_format_gives_the_same_product) {
    static const char *const folders[] = {"mistral", "forms/safetensors-shards", "forms/pytorch"};
    const float row[32] = {[3] = 1, [30] = -2};
    const float *expected =
        multiply(open_checkpoint("forms/split-00001-of-00003.gguf"), "blk.1.ffn_up.weight", row);
    cr_expect_gt(largest_difference(expected, (float[40]){0}, 40), 0.1);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const float *result =
            multiply(open_checkpoint(folders[i]), "model.layers.1.mlp.up_proj.weight", row);
        cr_expect_eq(largest_difference(result, expected, 40), 0, "%s", folders[i]);
    }
}

Test(checkpoint, tensors_are_listed_and_described) {
    tare_checkpoint *checkpoint = open_checkpoint("forms/records.pt");
    const tare_tensor_info *matrix = tare_checkpoint_find_tensor(checkpoint, "matrix");
    cr_assert(matrix && matrix == tare_checkpoint_tensor(checkpoint, 0));
    cr_expect(matrix->struct_size == sizeof *matrix && matrix->type == TARE_TYPE_F32);
    cr_expect(matrix->rank == 2 && matrix->shape[0] == 2 && matrix->shape[1] == 3);
    cr_expect_str_eq(tare_checkpoint_tensor(checkpoint, 4)->type_name, "BOOL");
    cr_expect(tare_checkpoint_tensor(checkpoint, 5) && !tare_checkpoint_tensor(checkpoint, 6));
    cr_expect_null(tare_checkpoint_find_tensor(checkpoint, "notes"));

    tare_graph *graph;
    tare_tensor weight;
    OK(tare_graph_create(tare_checkpoint_runtime(checkpoint), &graph, &error));
    REFUSED(tare_checkpoint_weight(checkpoint, "notes", graph, &weight, &error), TARE_ERROR_FORMAT,
            "lacks the tensor 'notes'");
    REFUSED(tare_checkpoint_weight(checkpoint, "mask", graph, &weight, &error),
            TARE_ERROR_UNSUPPORTED, "BOOL");
    REFUSED(tare_checkpoint_weight(checkpoint, NULL, graph, &weight, &error), TARE_ERROR_ARGUMENT,
            "null");
    OK(tare_checkpoint_weight(checkpoint, "row", graph, &weight, &error));
    tare_graph_release(graph);
    tare_checkpoint_release(checkpoint);
}

Test(checkpoint, metadata_of_a_folder) {
    tare_checkpoint *checkpoint = open_checkpoint("qwen2");
#define KEY(key) tare_checkpoint_metadata(checkpoint, key)
    cr_expect_eq(tare_value_integer(KEY("hidden_size"), -1), 56);
    cr_expect_eq(tare_value_real(KEY("hidden_size"), -1), 56);
    cr_expect_eq(tare_value_real(KEY("rope_parameters.rope_theta"), -1), 1e6);
    cr_expect_eq(tare_value_integer(KEY("tie_word_embeddings"), -1), 1);
    cr_expect_eq(tare_value_count(KEY("eos_token_id")), 2);
    cr_expect_eq(tare_value_integer(tare_value_item(KEY("eos_token_id"), 1), -1), END_OF_TEXT);
    cr_expect_null(tare_value_item(KEY("eos_token_id"), 2));
    cr_expect_str_eq(tare_value_string(KEY("__metadata__.format"), ""), "pt");
    cr_expect_str_eq(tare_value_name(tare_value_item(KEY(NULL), 0)), "model_type");

    cr_expect_eq(tare_value_kind_of(KEY("absent")), TARE_VALUE_NONE);
    cr_expect_eq(tare_value_integer(KEY("model_type"), -1), -1);
    cr_expect_str_eq(tare_value_string(KEY("hidden_size"), "none"), "none");
    cr_expect(!tare_value_item(KEY("model_type"), 0) && !tare_value_count(KEY("hidden_size")));
    tare_checkpoint_release(checkpoint);
}

Test(checkpoint, metadata_of_a_gguf_file) {
    tare_checkpoint *checkpoint = open_checkpoint("neox.gguf");
    cr_expect_str_eq(tare_value_string(KEY("general.architecture"), ""), "gptneox");
    cr_expect_eq(tare_value_real(KEY("gptneox.rope.freq_base"), -1), 500);
    cr_expect_eq(tare_value_kind_of(KEY("gptneox.use_parallel_residual")), TARE_VALUE_BOOLEAN);
    const tare_value *tokens = KEY("tokenizer.ggml.tokens");
    cr_expect(tare_value_kind_of(tokens) == TARE_VALUE_UNREAD && tare_value_count(tokens) == 300);
    cr_expect(!tare_value_item(tokens, 0) && !KEY("__metadata__"));
    tare_checkpoint_release(checkpoint);
}

Test(checkpoint, each_allocation_may_fail) {
    const char *path = fixture("mistral/model.safetensors");
    const tare_memory_file files[] = {{"a.safetensors", read_file(path), file_bytes(path)}, {0}};
    tare_runtime *runtime = open_runtime(0);
    tare_checkpoint *checkpoint = NULL;
    for (uint64_t turn = 1; !checkpoint; turn++) {
        watched.refuse_call = watched.calls + turn;
        tare_status status = tare_checkpoint_open_memory(runtime, files, &checkpoint, &error);
        if (watched.calls >= watched.refuse_call)
            REFUSED(status, TARE_ERROR_MEMORY, "memory");
        else
            OK(status);
    }
    tare_checkpoint_release(checkpoint);
    tare_runtime_release(runtime);
}
