/* What the CPU promises of attention beyond conformance. */
#include "tests/plugins/cpu/harness/case.h"

CASE(attention, workspace_does_not_depend_on_the_context) {
    uint64_t bytes[2] = {0};
    for (int i = 0; i < 2; i++) {
        trial_begin(trial, "plan %d", i);
        tare_tensor queries = tare_graph_input(trial->graph, "q", TARE_TYPE_F32, DIMS(512, 8, 64));
        tare_tensor keys =
            tare_graph_state(trial->graph, "k", TARE_TYPE_F16, DIMS(512 << 8 * i, 2, 64));
        trial_output(trial, tare_graph_attention(trial->graph, queries, keys, keys, NULL));
        if (tare_plan_create(trial->graph, NULL, &trial->plan, NULL) == TARE_OK)
            bytes[i] = tare_plan_ledger(trial->plan, 0)->workspace;
    }
    trial_check(trial, bytes[0] > 0 && bytes[0] == bytes[1], "%d bytes, then %d", (int)bytes[0],
                (int)bytes[1]);
}
