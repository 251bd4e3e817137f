/* The verifier, against plans that are damaged on purpose. */
#include "runtime/plan/passes.h"
#include "tests/runtime/harness.h"

TestSuite(verify, .fini = end_test);

static tare_plan *plan;
static struct schedule *schedule;

/* a and b are live together, until their product; that lives on beside a reduction. */
static void begin(void) {
    tare_graph *graph = open_graph(open_runtime((tare_runtime_options){0}));
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(64, 64));
    tare_tensor a = tare_graph_name(graph, "a", tare_graph_unary(graph, TARE_OP_SOFTMAX, x));
    tare_tensor b = tare_graph_name(graph, "b", tare_graph_unary(graph, TARE_OP_SOFTMAX, x));
    tare_tensor c = tare_graph_name(graph, "c", tare_graph_matmul(graph, a, b));
    tare_graph_output(graph, "y", tare_graph_unary(graph, TARE_OP_SUM, c));
    plan = plan_graph(graph, NULL);
    schedule = &plan->schedules[0];
    OK(verify(plan, schedule, &error));
}

static tare_operand *result(int node) {
    return (tare_operand *)schedule->nodes[node]->result;
}

static void end(const char *words) {
    REFUSED(verify(plan, schedule, &error), TARE_ERROR_INTERNAL, words);
    tare_plan_release(plan);
}

Test(verify, finds_live_tensors_that_overlap) {
    begin();
    result(0)->offset = 0;
    result(1)->offset = 64 * 63 * sizeof(float);
    end("'a' f32[64, 64] is not intact");
}

Test(verify, finds_a_result_over_an_input_that_was_not_offered) {
    begin();
    result(2)->offset = result(1)->offset;
    end("'b' f32[64, 64] is not intact");
}

Test(verify, finds_a_workspace_over_an_input) {
    begin();
    schedule->groups[2]->workspace_bytes = 64;
    schedule->groups[2]->workspace_offset = result(1)->offset;
    end("'b' f32[64, 64] is not intact");
}

Test(verify, finds_a_tensor_that_was_given_no_storage) {
    begin();
    result(0)->last_use = 0;
    end("'a' f32[64, 64] is not intact");
}

Test(verify, finds_misalignment_and_overruns) {
    begin();
    result(0)->offset = 4;
    end("is misaligned");
    begin();
    result(3)->offset += 64;
    end("outside its buffer");
}
