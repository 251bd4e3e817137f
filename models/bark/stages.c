#include "models/bark/stages.h"

#include "models/bark/bark.h"
#include "models/families/blocks.h"
#include "models/families/weights.h"
#include "support/numbers.h"

#include <stdio.h>

struct builder {
    const struct bark *bark;
    struct network network; /* of the transformer that is being built */
    tare_dim symbols[SYMBOL_COUNT];
    uint32_t stage_count;
    struct stage_ports *ports;
};

static void declare_symbols(struct builder *b) {
    const struct network_sizes *sizes = &b->network.sizes;
    int64_t window = b->bark->recipe.fine.window_frames;
    const struct {
        const char *name;
        int64_t min, max;
    } ranges[SYMBOL_COUNT] = {
        [SYMBOL_TOKENS] = {"tokens", 1, min_i64(sizes->batch_tokens, sizes->context_tokens)},
        [SYMBOL_OUTPUTS] = {"outputs", 0, 1},
        [SYMBOL_FIRST_CODE] = {"first codes", 0, 1},
        [SYMBOL_SECOND_CODE] = {"second codes", 0, 1},
        [SYMBOL_WINDOW] = {"window", window, window},
        [SYMBOL_WANTED_FRAMES] = {"wanted frames", 1, window},
        [SYMBOL_HEAD_FRAMES] = {"frames of a head", 1, HEAD_FRAMES},
        [SYMBOL_CODEC_FRAMES] = {"frames of the codec", 1, CODEC_CHUNK_FRAMES},
    };
    for (int i = 0; i < SYMBOL_COUNT; i++)
        b->symbols[i] =
            tare_graph_symbol(b->network.graph, ranges[i].name, ranges[i].min, ranges[i].max);
}

static uint32_t begin_stage(struct builder *b) {
    return b->stage_count++ ? tare_graph_stage(b->network.graph) : 0;
}

static tare_tensor integers(struct network *n, const char *name, tare_dim count) {
    return tare_graph_input(n->graph, name, TARE_TYPE_I32, 1, &count);
}

/* ---- What the three transformers share ---- */

static const struct transformer *begin_transformer(struct builder *b, tare_speech_stage stage,
                                                   enum symbol rows, enum symbol wanted_rows) {
    const struct transformer *transformer = &b->bark->transformers[stage];
    struct network *n = &b->network;
    n->architecture = &transformer->architecture;
    n->token_dim = b->symbols[rows];
    n->output_dim = b->symbols[wanted_rows];
    n->ports = (struct network_ports){.parameter_count = n->ports.parameter_count,
                                      .weight_bytes = n->ports.weight_bytes};
    n->ports.positions = integers(n, "positions", n->token_dim);
    n->ports.output_rows = integers(n, "wanted rows", n->output_dim);
    return transformer;
}

static tare_tensor add_gated(struct network *n, tare_tensor x, tare_tensor table,
                             tare_tensor tokens, tare_tensor gate) {
    tare_tensor more = tare_graph_gather(n->graph, table, tokens);
    return block_add(n, x, tare_graph_binary(n->graph, TARE_OP_MULTIPLY, more, gate));
}

/* Embeddings [rows, width] -> [wanted rows, width] */
static tare_tensor add_layers(struct network *n, tare_tensor x) {
    x = block_add_learned_positions(n, x);
    for (n->layer = 0; n->layer < n->architecture->layer_count; n->layer++) {
        struct heads heads = block_project_joined(n, block_norm(n, PART_ATTENTION_NORM, x));
        x = block_attend(n, block_store(n, heads), x);
        x = block_add(n, x, block_feed_forward(n, block_norm(n, PART_FEED_FORWARD_NORM, x)));
    }
    return block_norm(n, PART_FINAL_NORM, x);
}

/* The logits of the tokens from `first` on, for the head's rows of x, or without those for all. */
static void add_head(struct builder *b, struct head_ports *head, tare_tensor x, tare_tensor matrix,
                     uint32_t first, uint32_t count) {
    tare_graph *graph = b->network.graph;
    if (head->rows)
        x = tare_graph_gather(graph, x, head->rows);
    x = tare_graph_matmul(graph, x, tare_graph_slice(graph, matrix, 0, first, count));
    head->stage = b->stage_count - 1;
    head->logits = tare_graph_output(graph, "logits", x);
    head->logit_count = count;
}

/* ---- The causal stages ---- */

static bool can_share_caches(const struct bark *bark) {
    const struct architecture *a = &bark->transformers[TARE_SPEECH_SEMANTIC].architecture;
    const struct architecture *b = &bark->transformers[TARE_SPEECH_COARSE].architecture;
    return a->head_count == b->head_count && a->head_width == b->head_width &&
           a->layer_count >= b->layer_count;
}

/* Without a `first_cache` to share, it declares its own. Leaves the table in `embedding`. */
static const struct transformer *begin_causal(struct builder *b, tare_speech_stage stage,
                                              tare_tensor first_cache) {
    struct network *n = &b->network;
    begin_stage(b);
    const struct transformer *t = begin_transformer(b, stage, SYMBOL_TOKENS, SYMBOL_OUTPUTS);
    n->ports.tokens = integers(n, "tokens", n->token_dim);
    n->ports.slots = n->ports.positions;
    n->ports.first_cache = first_cache;
    if (!first_cache)
        network_add_caches(n, t->architecture.layer_count);
    n->embedding = weights_matrix(n, PART_EMBEDDING, t->input_count, t->architecture.width);
    return t;
}

static void add_semantic(struct builder *b, struct causal_ports *ports) {
    struct network *n = &b->network;
    const struct transformer *t = begin_causal(b, TARE_SPEECH_SEMANTIC, 0);
    ports->added_tokens = integers(n, "voice tokens", n->token_dim);
    ports->gates =
        tare_graph_input(n->graph, "voice gates", TARE_TYPE_F32, 2, (tare_dim[]){n->token_dim, 1});
    tare_tensor x = tare_graph_gather(n->graph, n->embedding, n->ports.tokens);
    x = add_layers(n, add_gated(n, x, n->embedding, ports->added_tokens, ports->gates));
    tare_tensor matrix = weights_matrix(n, PART_HEAD, t->output_count, t->architecture.width);
    add_head(b, ports->heads, x, matrix, 0, b->bark->recipe.semantic.end_token + 1);
    ports->network = n->ports;
}

static void add_coarse(struct builder *b, struct causal_ports *ports) {
    struct network *n = &b->network;
    tare_tensor shared = can_share_caches(b->bark) ? b->ports->semantic.network.first_cache : 0;
    const struct transformer *t = begin_causal(b, TARE_SPEECH_COARSE, shared);
    tare_tensor x = add_layers(n, tare_graph_gather(n->graph, n->embedding, n->ports.tokens));
    tare_tensor matrix = weights_matrix(n, PART_HEAD, t->output_count, t->architecture.width);
    uint32_t first = b->bark->recipe.semantic.end_token, codes = b->bark->recipe.codebook_size;
    ports->heads[0].rows = integers(n, "rows of first codes", b->symbols[SYMBOL_FIRST_CODE]);
    add_head(b, &ports->heads[0], x, matrix, first, codes);
    /* transformers lets the second codebook run on to the end of the vocabulary. */
    ports->heads[1].rows = integers(n, "rows of second codes", b->symbols[SYMBOL_SECOND_CODE]);
    add_head(b, &ports->heads[1], x, matrix, first + codes, t->output_count - first - codes);
    ports->network = n->ports;
}

/* ---- The fine stage ---- */

/* Adds the table of a codebook and, unless it is a coarse one, its head. Files hold a head and the
 * table that it is tied to as the same bytes, or leave either out. */
static void add_codebook(struct network *n, const struct transformer *t, uint32_t codebook,
                         tare_tensor *table, tare_tensor *head) {
    struct architecture architecture = t->architecture;
    struct family family = *architecture.family;
    struct tensor_names names = *family.names;
    char table_name[64], head_name[64];
    snprintf(table_name, sizeof table_name, "%ss.%u", names.parts[PART_EMBEDDING], codebook);
    snprintf(head_name, sizeof head_name, "%ss.%u", names.parts[PART_HEAD], codebook - 1);
    names.parts[PART_EMBEDDING] = table_name;
    names.parts[PART_HEAD] = head_name;
    family.names = &names;
    architecture.family = &family;
    n->architecture = &architecture;

    const tare_tensor_info *input = weights_find(n, PART_EMBEDDING);
    const tare_tensor_info *output = weights_find(n, PART_HEAD);
    *head = *table = weights_matrix(n, output && !input ? PART_HEAD : PART_EMBEDDING,
                                    t->input_count, architecture.width);
    if (codebook >= COARSE_CODEBOOKS && input && output &&
        (input->source != output->source || input->offset != output->offset))
        *head = weights_matrix(n, PART_HEAD, t->output_count, architecture.width);
    n->architecture = &t->architecture;
}

static void add_fine(struct builder *b, struct fine_ports *ports) {
    const struct recipe *recipe = &b->bark->recipe;
    struct network *n = &b->network;
    ports->stage = begin_stage(b);
    const struct transformer *t =
        begin_transformer(b, TARE_SPEECH_FINE, SYMBOL_WINDOW, SYMBOL_WANTED_FRAMES);
    n->sees_everything = true;
    ports->positions = n->ports.positions;
    ports->wanted_rows = n->ports.output_rows;
    tare_dim count = recipe->fine.codebook_count;
    ports->gates = tare_graph_input(n->graph, "codebook gates", TARE_TYPE_F32, 1, &count);

    tare_tensor x = 0, matrices[MAX_CODEBOOKS];
    for (uint32_t i = 0; i < count; i++) {
        tare_tensor table;
        add_codebook(n, t, i, &table, &matrices[i]);
        ports->codes[i] = integers(n, "codes", n->token_dim);
        tare_tensor gate = tare_graph_slice(n->graph, ports->gates, 0, i, 1);
        x = i ? add_gated(n, x, table, ports->codes[i], gate)
              : tare_graph_gather(n->graph, table, ports->codes[i]);
    }
    tare_tensor hidden =
        tare_graph_state(n->graph, "fine_acoustics.hidden", TARE_TYPE_F32, 2,
                         (tare_dim[]){recipe->fine.window_frames, t->architecture.width});
    tare_graph_write(n->graph, hidden, ports->wanted_rows, add_layers(n, x));

    for (uint32_t i = COARSE_CODEBOOKS; i < count; i++) {
        begin_stage(b);
        ports->heads[i].rows = integers(n, "rows of a head", b->symbols[SYMBOL_HEAD_FRAMES]);
        add_head(b, &ports->heads[i], hidden, matrices[i], 0, recipe->codebook_size);
    }
}

/* ---- The whole ---- */

static tare_status add_stages(struct builder *b, uint32_t stages) {
    struct network *n = &b->network;
    struct stage_ports *ports = b->ports;
    declare_symbols(b);
    if (stages & 1U << TARE_SPEECH_SEMANTIC)
        add_semantic(b, &ports->semantic);
    if (stages & 1U << TARE_SPEECH_COARSE)
        add_coarse(b, &ports->coarse);
    if (stages & 1U << TARE_SPEECH_FINE)
        add_fine(b, &ports->fine);
    tare_status status =
        n->source.status ? n->source.status : tare_graph_status(n->graph, n->source.error);
    if (!status && stages & 1U << TARE_SPEECH_CODEC)
        status = codec_build(n->source.checkpoint, &b->bark->codec,
                             b->bark->recipe.fine.codebook_count, n->graph, begin_stage(b),
                             b->symbols[SYMBOL_CODEC_FRAMES], &ports->codec, n->source.error);
    ports->parameter_count = n->ports.parameter_count + ports->codec.parameter_count;
    ports->weight_bytes = n->ports.weight_bytes + ports->codec.weight_bytes;
    return status;
}

tare_status stages_build(const struct bark *bark, const struct checkpoint *checkpoint,
                         const struct network_sizes *sizes, uint32_t stages, tare_graph **graph,
                         struct stage_ports *ports, tare_error *error) {
    *ports = (struct stage_ports){0};
    struct builder b = {
        .bark = bark,
        .network = {.source = {.checkpoint = checkpoint, .error = error}, .sizes = *sizes},
        .ports = ports,
    };
    tare_status status = tare_graph_create(checkpoint_runtime(checkpoint), &b.network.graph, error);
    if (!status)
        status = add_stages(&b, stages);
    if (status)
        tare_graph_release(b.network.graph);
    else
        *graph = b.network.graph;
    return status;
}
