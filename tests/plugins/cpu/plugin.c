/* What the runtime hides, seen through plugin.h: opening, clamping, cancelling, and the ends
 * of operands. */
#include "plugins/cpu/attention/cache.h"
#include "tests/plugins/cpu/harness/case.h"

#include <string.h>

struct bench {
    tare_host host;
    const char *isa;
    int32_t cancelled;
    bool cancels; /* after the first task */
};

static const char *environment(void *context, const char *name) {
    return strcmp(name, "TARE_CPU_ISA") == 0 ? ((struct bench *)context)->isa : NULL;
}

static void parallel(void *context, tare_task_function function, void *function_context,
                     uint32_t task_count) {
    struct bench *bench = context;
    for (uint32_t task = 0; task < task_count; task++) {
        function(function_context, task, 0);
        bench->cancelled = bench->cancels;
    }
}

static void set_up(struct bench *bench, const struct trial *trial) {
    *bench = (struct bench){.host = {.struct_size = sizeof bench->host,
                                     .min_version = TARE_PLUGIN_VERSION,
                                     .max_version = TARE_PLUGIN_VERSION + 3,
                                     .worker_count = 1,
                                     .allocator = tare_runtime_allocator(trial->runtime),
                                     .context = bench,
                                     .parallel = parallel,
                                     .environment = environment},
                            .isa = isa_name(watch_isa())};
}

/* `text` must be in the device's description, or in the message. */
static void check_open(struct trial *trial, const struct bench *bench, tare_status expected,
                       const char *text) {
    const tare_plugin *plugin = NULL;
    tare_error error = {0};
    tare_status status = tare_plugin_open(&bench->host, &plugin, &error);
    const char *said = status == TARE_OK ? plugin->devices[0]->description : error.message;
    trial_check(trial, status == expected && strstr(said, text), "status %d: %s", status, said);
    if (status == TARE_OK)
        plugin->close(plugin);
}

static void *refuse(void *context, uint64_t bytes, uint64_t alignment) {
    (void)context, (void)bytes, (void)alignment;
    return NULL;
}

CASE(plugin, opening) {
    struct bench bench;
    set_up(&bench, trial);
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        bench.isa = isa_name(isa);
        check_open(trial, &bench, isa <= isa_detect() ? TARE_OK : TARE_ERROR_UNSUPPORTED,
                   bench.isa);
    }
    bench.isa = "mmx";
    check_open(trial, &bench, TARE_ERROR_ARGUMENT, "TARE_CPU_ISA is \"mmx\"");
    bench.isa = NULL;
    check_open(trial, &bench, TARE_OK, isa_name(isa_detect()));
    bench.host.allocator = &(tare_allocator){.allocate = refuse};
    check_open(trial, &bench, TARE_ERROR_MEMORY, "out of memory");
    bench.host.min_version++;
    check_open(trial, &bench, TARE_ERROR_UNSUPPORTED, "version");
}

enum { MAX_OPERANDS = 6 };

/* One node, with a guarded buffer for each operand. */
struct lone_node {
    tare_node node;
    const tare_operand *inputs[MAX_OPERANDS];
    tare_operand operands[MAX_OPERANDS];
    tare_buffer buffers[MAX_OPERANDS + 1];
    uint32_t count;
};

/* Adds a dense operand of zeros. It is the next input, and the result if none follows.
 */
static void *add(struct trial *trial, struct lone_node *lone, tare_type type, uint32_t rank,
                 const tare_dim *shape) {
    uint32_t index = lone->count++;
    tare_operand *operand = &lone->operands[index];
    *operand =
        (tare_operand){sizeof *operand, type, .rank = rank, .storage = index, .buffer = index};
    int64_t bytes = tare_type_describe(type)->block_bytes;
    for (uint32_t axis = rank; axis-- > 0; bytes *= shape[axis]) {
        operand->shape[axis] = shape[axis];
        operand->strides[axis] = bytes;
        operand->symbols[axis] = TARE_FIXED;
    }
    lone->node.result = lone->inputs[index] = operand;
    lone->buffers[index] = (tare_buffer){.data = trial_guarded(trial, bytes), .bytes = bytes};
    return lone->buffers[index].data;
}

static void check_launch(struct trial *trial, struct bench *bench, struct lone_node *lone,
                         tare_status expected) {
    const tare_plugin *plugin;
    if (!trial_check(trial, tare_plugin_open(&bench->host, &plugin, NULL) == TARE_OK, "no plugin"))
        return;
    const tare_device *device = plugin->devices[0];
    lone->node.inputs = lone->inputs;
    const tare_node *nodes[] = {&lone->node};
    tare_group group = {.struct_size = sizeof group};
    plugin->offer(device, nodes, 1, &group);
    group.workspace_buffer = MAX_OPERANDS;
    lone->buffers[MAX_OPERANDS].data =
        trial_guarded(trial, round_up(group.workspace_bytes, CACHE_LINE));
    tare_work work = {.struct_size = sizeof work,
                      .group_count = 1,
                      .groups = (const tare_group *[]){&group},
                      .nodes = nodes,
                      .buffers = lone->buffers};
    void *commands = NULL;
    tare_status status = plugin->prepare(device, &work, &commands, NULL);
    if (status == TARE_OK) {
        tare_launch launch = {.struct_size = sizeof launch, .cancelled = &bench->cancelled};
        status = plugin->launch(device, commands, &launch, &(tare_fence){0}, NULL);
        plugin->discard(device, commands);
    }
    trial_check(trial, status == expected, "status %d", status);
    plugin->close(plugin);
}

static void check_floats(struct trial *trial, const float *got, const float *expected, int count) {
    for (int i = 0; i < count; i++)
        trial_check(trial, got[i] == expected[i], "element %d is %g", i, got[i]);
}

CASE(plugin, rows_are_clamped) {
    struct bench bench;
    set_up(&bench, trial);
    for (tare_op op = TARE_OP_GATHER; op <= TARE_OP_WRITE; op++) {
        trial_begin(trial, "operator %d", op);
        struct lone_node lone = {.node = {.op = op, .input_count = op == TARE_OP_WRITE ? 3 : 2}};
        float *table = memcpy(add(trial, &lone, TARE_TYPE_F32, DIMS(3, 1)), (float[]){1, 2, 3}, 12);
        memcpy(add(trial, &lone, TARE_TYPE_I32, DIMS(2)), (int32_t[]){3, INT32_MIN}, 8);
        float *values = memcpy(add(trial, &lone, TARE_TYPE_F32, DIMS(2, 1)), (float[]){7, 8}, 8);
        if (op == TARE_OP_WRITE)
            lone.node.result = lone.inputs[0];
        check_launch(trial, &bench, &lone, TARE_ERROR_BOUNDS);
        if (op == TARE_OP_WRITE)
            check_floats(trial, table, (float[]){8, 2, 7}, 3);
        else
            check_floats(trial, values, (float[]){3, 1}, 2);
    }
}

CASE(plugin, spans_are_clamped) {
    static const int32_t spans[][2] = {{-5, 1}, {1, INT32_MAX}, {2, -1}, {INT32_MAX, INT32_MAX}};
    static const float expected[] = {4, 6, 0, 0};
    struct bench bench;
    set_up(&bench, trial);
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        trial_begin(trial, "span %zu", i);
        struct lone_node lone = {.node = {.op = TARE_OP_ATTENTION, .input_count = 5, .real = 1}};
        add(trial, &lone, TARE_TYPE_F32, DIMS(1, 1, 1));
        add(trial, &lone, TARE_TYPE_F32, DIMS(2, 1, 1));
        memcpy(add(trial, &lone, TARE_TYPE_F32, DIMS(2, 1, 1)), (float[]){4, 6}, 8);
        memcpy(add(trial, &lone, TARE_TYPE_I32, DIMS(1, 2)), spans[i], 8);
        lone.count++; /* no bias */
        float *result = add(trial, &lone, TARE_TYPE_F32, DIMS(1, 1, 1));
        *result = -1;
        check_launch(trial, &bench, &lone, TARE_ERROR_BOUNDS);
        check_floats(trial, result, expected + i, 1);
    }
}

/* A kernel that goes past the end of any operand faults. */
CASE(plugin, rows_end_at_a_guard_page) {
    static const tare_node nodes[] = {
        {.op = TARE_OP_SILU, .input_count = 1},
        {.op = TARE_OP_SOFTMAX, .input_count = 1},
        {.op = TARE_OP_ADD, .input_count = 2},
        {.op = TARE_OP_LAYER_NORM, .input_count = 3},
        {.op = TARE_OP_ROTATE, .input_count = 2},
        {.op = TARE_OP_ROTATE, .input_count = 2, .integer = TARE_PAIRING_HALVES},
        {.op = TARE_OP_ATTENTION, .input_count = 5}};
    struct bench bench;
    set_up(&bench, trial);
    for (int i = 0; i < 35 * (int)COUNT_OF(nodes); i++) {
        struct lone_node lone = {.node = nodes[i / 35]};
        int64_t width = 2 + i % 35;
        trial_begin(trial, "operator %d, width %d", lone.node.op, (int)width);
        add(trial, &lone, TARE_TYPE_F32, DIMS(1, 1, width));
        if (lone.node.op == TARE_OP_ROTATE)
            add(trial, &lone, TARE_TYPE_F32, DIMS(1, 2, width / 2));
        if (lone.node.op == TARE_OP_ATTENTION) {
            add(trial, &lone, TARE_TYPE_F16, DIMS(width, 1, width));
            add(trial, &lone, TARE_TYPE_F16, DIMS(width, 1, width));
            lone.count++; /* no spans */
            add(trial, &lone, TARE_TYPE_F32, DIMS(1, 1, width));
        }
        while (lone.count < lone.node.input_count)
            add(trial, &lone, TARE_TYPE_F32, DIMS(width));
        add(trial, &lone, TARE_TYPE_F32, DIMS(1, 1, width));
        check_launch(trial, &bench, &lone, TARE_OK);
    }
}

CASE(plugin, casts_end_at_a_guard_page) {
    static const tare_type casts[][2] = {{TARE_TYPE_F32, TARE_TYPE_F32},
                                         {TARE_TYPE_F32, TARE_TYPE_F16},
                                         {TARE_TYPE_F16, TARE_TYPE_F32},
                                         {TARE_TYPE_BF16, TARE_TYPE_F32},
                                         {TARE_TYPE_BF16, TARE_TYPE_BF16}};
    struct bench bench;
    set_up(&bench, trial);
    for (int i = 0; i < 36 * (int)COUNT_OF(casts); i++) {
        const tare_type *types = casts[i / 36];
        int64_t size = 2 + i % 18;
        bool transposes = i / 18 % 2;
        trial_begin(trial, "type %d to %d, size %d", types[0], types[1], (int)size);
        struct lone_node lone = {.node = {.op = TARE_OP_CAST, .input_count = 1}};
        add(trial, &lone, types[0], DIMS(size, size));
        add(trial, &lone, types[1], DIMS(size, size));
        int64_t *strides = lone.operands[0].strides;
        if (transposes) {
            strides[0] = strides[1];
            strides[1] *= size;
        }
        check_launch(trial, &bench, &lone, TARE_OK);
    }
}

CASE(plugin, cancelling_skips_the_other_tasks) {
    enum { COUNT = 1 << 18 };
    struct bench bench;
    set_up(&bench, trial);
    bench.cancels = true;
    struct lone_node lone = {.node = {.op = TARE_OP_EXP, .input_count = 1}};
    add(trial, &lone, TARE_TYPE_F32, DIMS(COUNT));
    float *result = add(trial, &lone, TARE_TYPE_F32, DIMS(COUNT));
    check_launch(trial, &bench, &lone, TARE_ERROR_CANCELLED);
    check_floats(trial, (float[]){result[0], result[COUNT / 8]}, (float[]){1, 0}, 2);
}

CASE(plugin, only_a_cache_gets_a_private_layout) {
    struct lone_node lone = {0};
    for (int i = 0; i < 3; i++)
        add(trial, &lone, TARE_TYPE_F32, DIMS(17, 2, 3));
    const tare_node attention = {.op = TARE_OP_ATTENTION, .input_count = 5, .inputs = lone.inputs};
    const tare_node cast = {.op = TARE_OP_CAST, .input_count = 1, .inputs = lone.inputs + 1};
    const tare_node *uses[] = {&attention, &cast};
    static const struct {
        uint32_t input, use_count, id, bytes;
    } questions[] = {{0, 1, LAYOUT_PUBLIC, 0},
                     {1, 1, LAYOUT_KEYS, 32 * 24},
                     {2, 1, LAYOUT_VALUES, 17 * 24},
                     {1, 2, LAYOUT_PUBLIC, 0}};
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        tare_layout layout = {0};
        cache_layout(lone.inputs[questions[i].input], uses, questions[i].use_count, &layout);
        trial_check(trial, layout.id == questions[i].id && layout.bytes == questions[i].bytes,
                    "question %zu", i);
    }
}
