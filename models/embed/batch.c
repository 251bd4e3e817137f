#include "models/embed/batch.h"

#include "support/numbers.h"

#include <math.h>
#include <string.h>

tare_status text_batch_add(struct text_batch *batch, const tare_token *tokens, uint32_t count,
                           tare_error *error) {
    const struct embedding_recipe *recipe = batch->model->own;
    uint32_t room = batch->model->info.batch_tokens;
    if (count > room - batch->inputs.token_count || batch->text_count == room) {
        tare_status status = text_batch_flush(batch, error);
        if (status)
            return status;
    }
    batch->token_counts[batch->text_count++] = count;
    if (count)
        network_add(&batch->inputs, (struct network_tokens){.tokens = tokens,
                                                            .first_slot = batch->inputs.token_count,
                                                            .count = count,
                                                            .sees_ahead = !recipe->is_causal});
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
    size_t rows = batch->inputs.token_count;
    tare_status status = rows ? network_run(&batch->inputs, error) : TARE_OK;
    if (status)
        return status;
    size_t width = batch->model->info.width;
    const float *states =
        tare_session_view(batch->inputs.session, batch->inputs.ports->result)->data;
    const float *written = batch->next;
    if (batch->pooling) {
        for (uint32_t text = 0; text < batch->text_count; text++, batch->next += width) {
            pool(batch, states, batch->token_counts[text], batch->next);
            states += batch->token_counts[text] * width;
        }
    } else if (rows) {
        batch->next = mempcpy(batch->next, states, rows * width * sizeof *states);
    }
    batch->text_count = batch->inputs.token_count = 0;
    if (!are_finite(written, batch->next))
        return fail(error, TARE_ERROR_NUMERIC,
                    "the model gave an embedding that is not finite; its weights may be damaged");
    return TARE_OK;
}
