/* Turns a stage's input into the form that its weights call for. A norm's result goes only as far
 * as the first-level cache, unless later nodes read it too. */
#include "plugins/cpu/product/stage.h"
#include "plugins/cpu/rows.h"
#include "support/numbers.h"

/* A few microseconds. A decoded token is thus prepared by the calling thread, with no barrier. */
enum { TASK_VALUES = 1 << 14 };

struct preparation {
    const struct pass *pass;
    int stage;
    struct tensor source;
    int64_t first_row;    /* the source's, for the first token of the pass */
    struct norm norm;     /* its op is 0 if there is none */
    struct tensor normed; /* without data if it is not to be written */
    int64_t task_tokens;
};

static void prepare_tokens(void *context, uint32_t task, uint32_t worker) {
    const struct preparation *work = context;
    const struct pass *pass = work->pass;
    enum isa isa = pass->job->cpu->isa;
    enum input_form form = pass->fusion->stages[work->stage].kernels->form;
    int64_t width = work->source.shape[3];
    int64_t end = min_i64((task + 1) * work->task_tokens, pass_tokens(pass));
    for (int64_t token = task * work->task_tokens; token < end; token++) {
        const float *values = tensor_row(&work->source, work->first_row + token);
        if (work->norm.op) {
            float *normed = work->normed.data ? tensor_row(&work->normed, work->first_row + token)
                                              : (void *)pass_scratch(pass, worker);
            ISA_SELECT(isa, row_norm)(&work->norm, normed, values, width);
            values = normed;
        }
        ISA_SELECT(isa, prepare_input)
        (form, pass_prepared(pass, work->stage, 0, token), pass_chunk_stride(pass, work->stage),
         values, width);
    }
}

void stage_prepare(const struct pass *pass, int index) {
    const struct job *job = pass->job;
    const struct stage *stage = &pass->fusion->stages[index];
    struct preparation work = {pass, index, job_tensor(job, stage->input),
                               .first_row = pass->first_token};
    int64_t width = work.source.shape[3], tokens = pass_tokens(pass);
    if (width == 0 || (index > 0 && !pass_intermediate(pass)))
        return;
    if (index > 0) {
        work.source = (struct tensor){.data = (char *)pass_intermediate(pass),
                                      .shape = {1, 1, tokens, width},
                                      .strides[2] = width * sizeof(float)};
        work.first_row = 0;
    } else if (stage->norm) {
        if (pass->fusion->writes_norm)
            work.normed = work.source;
        work.source = job_tensor(job, stage->norm->inputs[0]);
        work.norm = job_norm(job, stage->norm);
    }
    work.task_tokens = divide_up(TASK_VALUES, width);
    job_parallel(job, prepare_tokens, &work, divide_up(tokens, work.task_tokens));
}
