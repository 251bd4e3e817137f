/* What the host tells the shaders. This file is both C and GLSL.
 *
 * Each shader's push constants are an address, a workgroup number, a word of options and one of the
 * structs below. Strides are in bytes. An extent is a size, or SYMBOLIC plus a symbol's number. An
 * address of 0 marks an absent operand. */
#ifndef TARE_SHADERS_PARAMETERS_H
#define TARE_SHADERS_PARAMETERS_H

#define SYMBOLIC 0x80000000u
/* A symbolic extent may stand for one pass over the size: it then also holds log2 of the passes'
 * length, and the pass's number. */
#define PASS_BITS_SHIFT 8
#define PASS_NUMBER_SHIFT 13

#define STANDARD_THREADS 128u
#define TOKEN_THREADS 256u /* of the shaders for a few tokens */

/* Where the parts of struct kernel_block begin, in words. */
#define BLOCK_COUNTERS 1u
#define BLOCK_SIZES 257u

/* Specialisation constants. */
#define CONSTANT_THREADS 0
#define CONSTANT_SUBGROUP 1 /* its size, or 1 if that is not known */
#define CONSTANT_TYPE 2     /* of the weights, the cache or the source */
#define CONSTANT_RAGGED 3   /* rows of unquantised values may be misaligned or end within a unit */
#define CONSTANT_VARIANT 4  /* each shader's own */
#define CONSTANT_BREADTH 5  /* likewise */
#define CONSTANT_MATRIX_M 6
#define CONSTANT_MATRIX_N 7
#define CONSTANT_MATRIX_K 8
#define CONSTANT_COUNT 9

/* A unit is the consecutive values of a row that one thread decodes at once. */
#define QUANTISED_UNIT 32u
#define PLAIN_UNIT 8u

struct strided {
    uint64_t address;
    uint32_t strides[4];
};
#ifndef GL_core_profile
typedef struct strided strided;
#endif

/* The options are the operator. */
struct map_parameters {
    strided a, b, result;
    uint32_t extents[4];
};

/* The last extent counts items: units where either type is quantised, and otherwise values. With
 * `rows`, they index the first axis of the source, or with the option COPY_SCATTERS the result's.
 * Of the `row_count` that exist, the operand holds `part_rows`, from `first_row` on. */
#define COPY_SCATTERS 1u
struct copy_parameters {
    strided source, result;
    uint64_t rows;
    uint32_t extents[4];
    uint32_t row_count, first_row, part_rows;
};

struct rotary_table_parameters {
    uint64_t positions, frequencies, result;
    uint32_t result_strides[2];
    uint32_t tokens, pairs;
    float magnitude;
};

/* The options are the pairing. */
struct rotate_parameters {
    strided x, table, result;
    uint32_t extents[3]; /* tokens, heads, width */
    uint32_t pairs;
};

/* How the rows shader writes a row. All but the first are for tiled products, which read whole
 * steps of PREPARED_STEP values. */
#define FORM_EXACT 0u
#define FORM_FLOATS 1u
#define FORM_BYTES 2u  /* each 32 values as 32 bytes, their scale and the sums of their halves */
#define FORM_HALVES 3u /* F16, with the row's F32 scale PREPARED_TAIL bytes before its end */
#define PREPARED_STEP 64u
#define PREPARED_TAIL 64u

/* The options are the operator, or 0 to change only the form. */
struct rows_parameters {
    strided x, result;
    uint64_t gain, shift;
    uint32_t extents[4];
    float epsilon;
};

/* Options of products. The low byte is a unary operator that follows the bias, or 0. */
#define PRODUCT_RMS_NORM 0x100u
#define PRODUCT_LAYER_NORM 0x200u
#define PRODUCT_GATES 0x400u    /* `other` is a second weight, and `extra` its bias */
#define PRODUCT_ADDS 0x800u     /* `other` is added last */
#define PRODUCT_ROTATES 0x1000u /* `other` is a rotary table */
#define PRODUCT_ROTATES_HALVES 0x2000u
#define PRODUCT_SCATTERS 0x4000u /* `extra` lists a row of the result for each token */
#define PRODUCT_STORES_F16 0x8000u
/* Nothing is fused. Instead `gain` holds the extents of two leading axes, low word first, and
 * `shift`, `other` and `extra` hold the strides of x, the weight and the result along them. */
#define PRODUCT_BATCHES 0x10000u

#define LEAST_LANES 8u

struct product_parameters {
    uint64_t x, weight, result, gain, shift, bias, other, extra;
    uint32_t x_stride, weight_stride, result_stride, other_stride;
    uint32_t tokens, rows, depth; /* extents */
    float epsilon;
    uint32_t slots, head_width, pairs;
    uint32_t lanes; /* threads that share a row, in the vector shaders */
};

/* With more than one split, the parts are [tokens, heads, splits, width + SPLIT_TAIL]: sums of
 * values, then the largest score, the sum of the weights and how many of the splits are in use. The
 * general shader has them as its `result`. Those that join them have them as `bias`. */
#define SPLIT_TAIL 3u
#define MATRIX_ATTENTION_ROWS 64u
#define MATRIX_ATTENTION_SLOTS 32u
struct attention_parameters {
    uint64_t queries, keys, values, spans, bias, result;
    uint32_t query_strides[2], key_strides[2], value_strides[2], bias_strides[2], span_stride;
    uint32_t tokens, slots; /* extents */
    uint32_t key_heads, group, width, splits;
    float scale;
};

/* A signal of two axes has one step a frame. `frames` is an extent. */
struct signal_parameters {
    uint64_t x, past;
    uint32_t frames, frame_steps, channels, frame_stride, step_stride, past_steps, past_stride;
    uint32_t padding; /* C would add it, and GLSL would not */
};
#ifndef GL_core_profile
typedef struct signal_parameters signal_parameters;
#endif

struct pick_parameters {
    signal_parameters signal;
    uint64_t steps, result;
    uint32_t count; /* an extent */
};

/* A workgroup takes CONVOLVE_TILE values of the result, of which CONSTANT_VARIANT are in each step.
 * CONSTANT_RAGGED says that the channels are no multiple of 4. */
#define CONVOLVE_TILE 4096u
struct convolve_parameters {
    signal_parameters signal;
    uint64_t weight, bias, result;
    uint32_t weight_stride, outputs, depth;
    uint32_t frames, frame_steps; /* of the result */
    uint32_t stride, dilation;
    int32_t first_step;
};

/* The addresses are those of step number `step`, out of the extent `steps`. */
#define LSTM_LANES 32u
struct lstm_parameters {
    uint64_t gates, weight, old_hidden, old_cells, result;
    uint32_t weight_stride, width, step, steps;
};

#endif
