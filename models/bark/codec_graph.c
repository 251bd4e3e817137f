/* The decoder's graph. Layers are numbered as transformers numbers its modules. */
#include "models/bark/codec.h"
#include "models/families/weights.h"

#include <math.h>
#include <stdio.h>

struct decoder {
    struct network network; /* for its graph, its source and its counts */
    tare_graph *graph;
    const struct codec_settings *settings;
    struct codec_ports *ports;
    tare_tensor row_zero;
    uint32_t layer;
};

/* ---- Weights ---- */

struct name {
    char text[128];
};

static struct name name_of(const struct decoder *decoder, const char *module, const char *suffix) {
    struct name name;
    snprintf(name.text, sizeof name.text, "codec_model.decoder.layers.%u.%s%s", decoder->layer,
             module, suffix);
    return name;
}

static tare_tensor stored(struct decoder *decoder, struct name name, uint32_t rank,
                          const tare_dim *shape) {
    const tare_tensor_info *info =
        checkpoint_find_tensor(decoder->network.source.checkpoint, name.text);
    decoder->ports->parameter_count += info ? info->value_count : 0;
    return weights_named(&decoder->network, name.text, rank, shape);
}

static tare_tensor floats(struct decoder *decoder, struct name name, uint32_t rank,
                          const tare_dim *shape) {
    tare_graph *graph = decoder->graph;
    tare_tensor x = stored(decoder, name, rank, shape);
    return tare_graph_type(graph, x) == TARE_TYPE_F32
               ? x
               : tare_graph_name(graph, name.text, tare_graph_cast(graph, x, TARE_TYPE_F32));
}

static bool exists(const struct decoder *decoder, struct name name) {
    return checkpoint_find_tensor(decoder->network.source.checkpoint, name.text) != NULL;
}

/* Under weight norm, a kernel is a length times a direction for each index of its first axis.
 * PyTorch has had two names for these, and a kernel may also have been multiplied out. */
static tare_tensor kernel(struct decoder *decoder, const char *module, const tare_dim shape[3]) {
    static const char *const spellings[][2] = {
        {".weight_g", ".weight_v"},
        {".parametrizations.weight.original0", ".parametrizations.weight.original1"}};
    tare_graph *graph = decoder->graph;
    struct name plain = name_of(decoder, module, ".weight");
    if (exists(decoder, plain))
        return floats(decoder, plain, 3, shape);
    const char *const *names =
        spellings[exists(decoder, name_of(decoder, module, spellings[1][0]))];
    tare_dim width = shape[1] * shape[2];
    float share = 1 / sqrtf((float)width);
    tare_tensor length =
        floats(decoder, name_of(decoder, module, names[0]), 3, (tare_dim[]){shape[0], 1, 1});
    length = tare_graph_binary(
        graph, TARE_OP_MULTIPLY, length,
        tare_graph_constant(graph, NULL, TARE_TYPE_F32, 1, (tare_dim[]){1}, &share));
    tare_tensor x = floats(decoder, name_of(decoder, module, names[1]), 3, shape);
    x = tare_graph_reshape(graph, x, 2, (tare_dim[]){shape[0], width});
    x = tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, 0);
    x = tare_graph_binary(graph, TARE_OP_MULTIPLY, tare_graph_reshape(graph, x, 3, shape), length);
    return tare_graph_name(graph, plain.text, x);
}

/* ---- What one chunk leaves to the next ---- */

struct carry {
    tare_tensor state;         /* [1, steps, channels] */
    tare_tensor before, after; /* the steps to pick, which codec.c chooses for each chunk */
};

static struct carry add_carry(struct decoder *decoder, const char *module, struct codec_carry kind,
                              tare_dim channels) {
    tare_graph *graph = decoder->graph;
    tare_dim count = kind.step_count;
    kind.steps = tare_graph_input(graph, "codec steps", TARE_TYPE_I32, 1, (tare_dim[]){2 * count});
    decoder->ports->carries[decoder->ports->carry_count++] = kind;
    return (struct carry){tare_graph_state(graph, name_of(decoder, module, ".past").text,
                                           TARE_TYPE_F32, 3, (tare_dim[]){1, count, channels}),
                          tare_graph_slice(graph, kind.steps, 0, 0, count),
                          tare_graph_slice(graph, kind.steps, 0, count, count)};
}

/* The steps before x: those that were kept, or at the start of an utterance its padding. */
static tare_tensor recall(tare_graph *graph, struct carry carry, tare_tensor x) {
    tare_dim shape[] = {tare_graph_dim(graph, carry.state, 1),
                        tare_graph_dim(graph, carry.state, 2)};
    return tare_graph_pick_steps(graph, x, tare_graph_reshape(graph, carry.state, 2, shape),
                                 carry.before);
}

static void keep(const struct decoder *decoder, struct carry carry, tare_tensor x,
                 tare_tensor past) {
    tare_graph *graph = decoder->graph;
    tare_tensor last = tare_graph_pick_steps(graph, x, past, carry.after);
    tare_dim shape[] = {1, tare_graph_dim(graph, last, 0), tare_graph_dim(graph, last, 1)};
    tare_graph_write(graph, carry.state, decoder->row_zero,
                     tare_graph_reshape(graph, last, 3, shape));
}

static tare_tensor past_of(struct decoder *decoder, const char *module, tare_tensor x,
                           uint32_t step_count, bool is_mirrored) {
    if (step_count == 0)
        return 0;
    tare_graph *graph = decoder->graph;
    tare_dim frame_steps = tare_graph_rank(graph, x) == 3 ? tare_graph_dim(graph, x, 1) : 1;
    struct codec_carry kind = {
        .step_count = step_count, .frame_steps = (uint32_t)frame_steps, .is_mirrored = is_mirrored};
    struct carry carry = add_carry(decoder, module, kind, tare_graph_dim(graph, x, -1));
    tare_tensor past = recall(graph, carry, x);
    keep(decoder, carry, x, past);
    return past;
}

/* ---- Layers ---- */

static tare_tensor convolve(struct decoder *decoder, const char *module, tare_tensor x,
                            tare_dim outputs, uint32_t taps, uint32_t dilation) {
    tare_graph *graph = decoder->graph;
    tare_tensor weight =
        kernel(decoder, module, (tare_dim[]){outputs, tare_graph_dim(graph, x, -1), taps});
    tare_convolution_options options = {.struct_size = sizeof options, .dilation = dilation};
    options.bias = floats(decoder, name_of(decoder, module, ".bias"), 1, &outputs);
    options.past =
        past_of(decoder, module, x, (taps - 1) * dilation, decoder->settings->is_mirrored);
    return tare_graph_convolve(graph, x, tare_graph_permute(graph, weight, (uint32_t[]){0, 2, 1}),
                               &options);
}

static tare_tensor upsample(struct decoder *decoder, tare_tensor x, uint32_t ratio) {
    tare_graph *graph = decoder->graph;
    tare_dim channels = tare_graph_dim(graph, x, -1), outputs = channels / 2;
    tare_tensor weight =
        kernel(decoder, "conv", (tare_dim[]){channels, outputs, 2 * (tare_dim)ratio});
    tare_convolution_options options = {.struct_size = sizeof options, .stride = ratio};
    options.bias = floats(decoder, name_of(decoder, "conv", ".bias"), 1, &outputs);
    options.past = past_of(decoder, "conv", x, 1, false);
    return tare_graph_convolve_transposed(
        graph, x, tare_graph_permute(graph, weight, (uint32_t[]){1, 2, 0}), &options);
}

static tare_tensor elu(const struct decoder *decoder, tare_tensor x) {
    return tare_graph_unary(decoder->graph, TARE_OP_ELU, x);
}

static tare_tensor residual_block(struct decoder *decoder, tare_tensor x, uint32_t dilation) {
    const struct codec_settings *settings = decoder->settings;
    tare_dim width = tare_graph_dim(decoder->graph, x, -1);
    tare_tensor shortcut =
        settings->has_shortcut ? convolve(decoder, "shortcut.conv", x, width, 1, 1) : x;
    x = convolve(decoder, "block.1.conv", elu(decoder, x), width / settings->compression,
                 settings->block_taps, dilation);
    x = convolve(decoder, "block.3.conv", elu(decoder, x), width, 1, 1);
    return tare_graph_binary(decoder->graph, TARE_OP_ADD, x, shortcut);
}

/* x [frames, width] -> its hidden values */
static tare_tensor lstm_layer(struct decoder *decoder, tare_tensor x, uint32_t index) {
    tare_graph *graph = decoder->graph;
    tare_dim frames = tare_graph_dim(graph, x, 0), width = tare_graph_dim(graph, x, 1);
    tare_dim shape[] = {4 * width, width};
    char suffix[16];
    snprintf(suffix, sizeof suffix, "_l%u", index);
    tare_tensor input_weight =
        floats(decoder, name_of(decoder, "lstm.weight_ih", suffix), 2, shape);
    tare_tensor weight = floats(decoder, name_of(decoder, "lstm.weight_hh", suffix), 2, shape);
    tare_tensor input_bias = floats(decoder, name_of(decoder, "lstm.bias_ih", suffix), 1, shape);
    tare_tensor bias = floats(decoder, name_of(decoder, "lstm.bias_hh", suffix), 1, shape);
    /* Unlike a product, a convolution sums in the same order however few the frames are. */
    tare_convolution_options options = {
        sizeof options, .bias = tare_graph_binary(graph, TARE_OP_ADD, input_bias, bias)};
    tare_tensor gates = tare_graph_convolve(
        graph, x, tare_graph_reshape(graph, input_weight, 3, (tare_dim[]){4 * width, 1, width}),
        &options);

    char module[24];
    snprintf(module, sizeof module, "lstm%s", suffix);
    struct carry carry = add_carry(
        decoder, module, (struct codec_carry){.step_count = 1, .frame_steps = 1}, 2 * width);
    tare_tensor initial =
        tare_graph_reshape(graph, recall(graph, carry, carry.state), 2, (tare_dim[]){2, width});
    tare_tensor states = tare_graph_reshape(graph, tare_graph_lstm(graph, gates, weight, initial),
                                            2, (tare_dim[]){frames, 2 * width});
    keep(decoder, carry, states, 0);
    return tare_graph_slice(graph, states, 1, 0, width);
}

/* The sum of each frame's entries in the codebooks, [frames, code_width]. */
static tare_tensor look_up(struct decoder *decoder, tare_dim frames) {
    tare_graph *graph = decoder->graph;
    struct codec_ports *ports = decoder->ports;
    ports->codes = tare_graph_input(graph, "codes", TARE_TYPE_I32, 2,
                                    (tare_dim[]){ports->codebook_count, frames});
    tare_tensor sum = 0;
    for (uint32_t book = 0; book < ports->codebook_count; book++) {
        struct name name;
        snprintf(name.text, sizeof name.text, "codec_model.quantizer.layers.%u.codebook.embed",
                 book);
        tare_tensor table =
            stored(decoder, name, 2,
                   (tare_dim[]){decoder->settings->codebook_size, decoder->settings->code_width});
        tare_tensor codes = tare_graph_slice(graph, ports->codes, 0, book, 1);
        tare_tensor x =
            tare_graph_gather(graph, table, tare_graph_reshape(graph, codes, 1, &frames));
        sum = book ? tare_graph_binary(graph, TARE_OP_ADD, sum, x) : x;
    }
    return sum;
}

static tare_tensor forward(struct decoder *decoder, tare_dim frames) {
    const struct codec_settings *settings = decoder->settings;
    tare_tensor x = convolve(decoder, "conv", look_up(decoder, frames),
                             (tare_dim)settings->filters << settings->ratio_count,
                             settings->first_taps, 1); /* [frames, width] */
    decoder->layer++;
    tare_tensor hidden = x;
    for (uint32_t i = 0; i < settings->lstm_layers; i++)
        hidden = lstm_layer(decoder, hidden, i);
    x = tare_graph_binary(decoder->graph, TARE_OP_ADD, x, hidden);
    for (uint32_t i = 0; i < settings->ratio_count; i++) {
        decoder->layer += 2;                                         /* an ELU has a number too */
        x = upsample(decoder, elu(decoder, x), settings->ratios[i]); /* [frames, steps, width] */
        for (uint32_t block = 0, dilation = 1; block < settings->block_count; block++) {
            decoder->layer++;
            x = residual_block(decoder, x, dilation);
            dilation *= settings->dilation_growth;
        }
    }
    decoder->layer += 2;
    return convolve(decoder, "conv", elu(decoder, x), 1, settings->last_taps, 1);
}

tare_status codec_build(const struct checkpoint *checkpoint, const struct codec_settings *settings,
                        uint32_t codebook_count, tare_graph *graph, uint32_t stage, tare_dim frames,
                        struct codec_ports *ports, tare_error *error) {
    *ports = (struct codec_ports){.stage = stage,
                                  .codebook_count = codebook_count,
                                  .opening_frames = settings->opening_frames};
    struct decoder decoder = {
        .network = {.graph = graph, .source = {.checkpoint = checkpoint, .error = error}},
        .graph = graph,
        .settings = settings,
        .ports = ports,
        .row_zero =
            tare_graph_constant(graph, NULL, TARE_TYPE_I32, 1, (tare_dim[]){1}, &(int32_t){0})};
    ports->samples = tare_graph_output(graph, "samples", forward(&decoder, frames));
    ports->weight_bytes = decoder.network.ports.weight_bytes;
    tare_status status = decoder.network.source.status;
    return status ? status : tare_graph_status(graph, error);
}
