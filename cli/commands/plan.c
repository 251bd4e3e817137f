/* tare plan. */
#include "cli/commands/commands.h"
#include "cli/plan/summary.h"

static json_t *describe(const struct summary *summary) {
    const tare_model_info *model = summary->model;
    const tare_plan_info *plan = tare_plan_describe(summary->plan);
    return json_pack("{sb sI sI sI sI s{ss sI sI sI sI} so*}", "fits", plan->fits, "max_context",
                     (json_int_t)summary->max_context, "arena_bytes", (json_int_t)plan->arena_bytes,
                     "arena_lower_bound_bytes", (json_int_t)plan->arena_lower_bound_bytes,
                     "tile_rows", (json_int_t)plan->tile_rows, "model", "family", model->family,
                     "parameters", (json_int_t)model->parameter_count, "layers",
                     (json_int_t)model->layer_count, "width", (json_int_t)model->width, "context",
                     (json_int_t)model->trained_context_tokens, "stages",
                     summary_describe_stages(summary));
}

tare_status command_plan(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    struct summary summary;
    tare_status status = job_start(job, NEED_HEADERS, error);
    if (status == TARE_OK)
        status = job_plan(job, arguments->context, 1, error);
    if (status == TARE_OK)
        status = summary_make(job->model, arguments, &summary, error);
    if (status != TARE_OK)
        return status;

    if (arguments->json)
        report_members(&job->report, describe(&summary));
    else
        status = table_print(&summary, error);
    job_flush(job);
    if (status == TARE_OK && arguments->html)
        status = page_write(&summary, arguments->html, error);
    return status == TARE_OK ? job_accept_plan(job, 0, error) : status;
}
