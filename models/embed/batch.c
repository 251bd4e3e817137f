#include "models/embed/batch.h"

#include "support/numbers.h"

#include <math.h>
#include <string.h>

static void *port(const struct text_batch *batch, tare_tensor tensor) {
    return tare_session_view(batch->session, tensor)->data;
}

/* The spans are what keeps texts apart: each token sees rows of its own text alone. */
static void fill_spans(const struct text_batch *batch, const struct span_input *input,
                       uint32_t count) {
    const struct embedding_recipe *recipe = batch->model->own;
    uint32_t first = batch->token_count;
    int32_t *spans = (int32_t *)port(batch, input->tensor) + 2 * (size_t)first;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t end = recipe->is_causal ? i + 1 : count;
        uint32_t seen = input->window_tokens ? (uint32_t)min_u64(input->window_tokens, end) : end;
        *spans++ = (int32_t)(first + end - seen);
        *spans++ = (int32_t)(first + end);
    }
}

tare_status text_batch_add(struct text_batch *batch, const tare_token *tokens, uint32_t count,
                           tare_error *error) {
    const struct network_ports *ports = &batch->model->chosen.ports;
    uint32_t room = batch->model->info.batch_tokens;
    if (count > room - batch->token_count || batch->text_count == room) {
        tare_status status = text_batch_flush(batch, error);
        if (status)
            return status;
    }
    int32_t *ids = (int32_t *)port(batch, ports->tokens) + batch->token_count;
    int32_t *positions = (int32_t *)port(batch, ports->positions) + batch->token_count;
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = tokens[i];
        positions[i] = (int32_t)i;
    }
    for (size_t i = 0; i < COUNT_OF(ports->spans); i++)
        if (ports->spans[i].tensor)
            fill_spans(batch, &ports->spans[i], count);
    batch->token_counts[batch->text_count++] = count;
    batch->token_count += count;
    return TARE_OK;
}

/* states [count, width] -> vector [width] */
static void pool(const struct text_batch *batch, const float *restrict states, uint32_t count,
                 float *restrict vector) {
    size_t width = batch->model->info.width;
    memset(vector, 0, width * sizeof *vector);
    if (!count)
        return;
    uint32_t first = batch->pooling == TARE_POOLING_LAST ? count - 1 : 0;
    uint32_t end = batch->pooling == TARE_POOLING_FIRST ? 1 : count;
    for (uint32_t row = first; row < end; row++)
        for (size_t i = 0; i < width; i++)
            vector[i] += states[row * width + i];
    double divisor = end - first;
    if (batch->scaling == TARE_SCALING_UNIT) {
        double squares = 0;
        for (size_t i = 0; i < width; i++)
            squares += (double)vector[i] * vector[i];
        divisor = squares > 0 ? sqrt(squares) : 1;
    }
    for (size_t i = 0; i < width; i++)
        vector[i] = (float)(vector[i] / divisor);
}

static bool are_finite(const float *values, const float *end) {
    int faults = 0;
    for (; values < end; values++)
        faults |= !isfinite(*values);
    return !faults;
}

tare_status text_batch_flush(struct text_batch *batch, tare_error *error) {
    const int64_t rows = batch->token_count;
    tare_status status = rows ? tare_session_run(batch->session, 0, &rows, 1, error) : TARE_OK;
    if (status)
        return status;
    size_t width = batch->model->info.width;
    const float *states = port(batch, batch->model->chosen.ports.result);
    const float *written = batch->next;
    if (batch->pooling) {
        for (uint32_t text = 0; text < batch->text_count; text++, batch->next += width) {
            pool(batch, states, batch->token_counts[text], batch->next);
            states += batch->token_counts[text] * width;
        }
    } else if (rows) {
        batch->next = mempcpy(batch->next, states, (size_t)rows * width * sizeof *states);
    }
    batch->text_count = batch->token_count = 0;
    if (!are_finite(written, batch->next))
        return fail(error, TARE_ERROR_NUMERIC,
                    "the model gave an embedding that is not finite; its weights may be damaged");
    return TARE_OK;
}
