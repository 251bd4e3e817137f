#include "models/model.h"

#include "models/fit.h"
#include "models/tokenizer/tokenizer.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

static tare_status read_options(tare_model_options *options, const tare_model_options *given,
                                tare_error *error) {
    tare_status status = options_read(options, sizeof *options, given, "tare_model_options", error);
    if (status)
        return status;
    if (options->flags & ~(TARE_MODEL_TRACED | TARE_MODEL_CHAT))
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown model flags %#x", options->flags);
    if (options->sequence_count > TARE_MAX_SEQUENCES)
        return fail(error, TARE_ERROR_BOUNDS, "%u sequences in a context are over the limit of %d",
                    options->sequence_count, TARE_MAX_SEQUENCES);
    if (!options->sequence_count)
        options->sequence_count = 1;
    if (!options->logit_rows)
        options->logit_rows = options->sequence_count;
    if (!options->session_count)
        options->session_count = 1;
    if (!options->cache_type)
        options->cache_type = TARE_TYPE_F16;
    if (options->weight_type &&
        (options->weight_type < TARE_TYPE_Q4_0 || options->weight_type > TARE_TYPE_Q6_K)) {
        const tare_type_info *type = tare_type_describe(options->weight_type);
        return fail(error, TARE_ERROR_ARGUMENT, "weights cannot be quantised to %s",
                    type ? type->name : "an unknown type");
    }
    if (options->cache_type != TARE_TYPE_F16 && options->cache_type != TARE_TYPE_F32 &&
        options->cache_type != TARE_TYPE_Q8_0) {
        const tare_type_info *type = tare_type_describe(options->cache_type);
        return fail(error, TARE_ERROR_ARGUMENT, "a cache must be f16, f32 or q8_0, not %s",
                    type ? type->name : "an unknown type");
    }
    if (options->context_tokens > MAX_CONTEXT_TOKENS && options->context_tokens != TARE_CONTEXT_MAX)
        return fail(error, TARE_ERROR_BOUNDS, "a context of %u tokens is over the limit of %d",
                    options->context_tokens, MAX_CONTEXT_TOKENS);
    return TARE_OK;
}

static tare_status copy_pins(tare_model *model, tare_error *error) {
    const tare_pin *given = model->options.pins;
    if (!given)
        return TARE_OK;
    size_t count = 0;
    while (given[count].pattern)
        count++;
    tare_pin *pins = region_allocate(&model->region, count + 1, sizeof *pins);
    bool is_copied = pins != NULL;
    /* A pin without a device is for planning to refuse. */
    for (size_t i = 0; is_copied && i < count; i++)
        is_copied =
            (pins[i].pattern = region_string(&model->region, given[i].pattern)) &&
            (!given[i].device || (pins[i].device = region_string(&model->region, given[i].device)));
    model->options.pins = pins;
    return is_copied ? TARE_OK : fail_memory(error, "opening a model");
}

static const struct {
    const char *purpose;
    const struct model_kind *kind;
} tasks[] = {
    [TARE_TASK_GENERATE] = {"generating text", &generating_kind},
    [TARE_TASK_EMBED] = {"embedding", &embedding_kind},
    [TARE_TASK_SPEAK] = {"speaking", &speaking_kind},
};

static tare_status choose_kind(tare_model *model, tare_error *error) {
    struct architecture *architecture = &model->architecture;
    tare_status status = architecture_identify(architecture, model->checkpoint, error);
    if (status)
        return status;
    tare_task own = architecture->task;
    tare_task task = model->options.task ? model->options.task : own;
    if (task < 0 || (size_t)task >= COUNT_OF(tasks) || !tasks[task].kind)
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown task %d", task);
    if (task != own && !(own == TARE_TASK_GENERATE && task == TARE_TASK_EMBED))
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s is a %s model, which is for %s, not %s",
                    checkpoint_path(model->checkpoint), architecture->name, tasks[own].purpose,
                    tasks[task].purpose);
    if (task != TARE_TASK_GENERATE && model->options.sequence_count > 1)
        return fail(error, TARE_ERROR_ARGUMENT, "a model for %s has no sequences to count",
                    tasks[task].purpose);
    model->options.task = task;
    model->kind = tasks[task].kind;
    return TARE_OK;
}

static tare_status check_cache(const tare_model *model, tare_error *error) {
    const tare_type_info *cache = tare_type_describe(model->options.cache_type);
    if (model->architecture.head_width % cache->block_values)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "a %s cache holds blocks of %u values, but this model's heads have %u",
                    cache->name, cache->block_values, model->architecture.head_width);
    return TARE_OK;
}

uint32_t model_sequence_tokens(const tare_model *model, uint32_t context_tokens) {
    uint32_t share = divide_up(context_tokens, model->options.sequence_count);
    return min_u64(context_tokens, max_u64(model->architecture.context_tokens, share));
}

static tare_status check_context(const tare_model *model, tare_error *error) {
    const struct architecture *architecture = &model->architecture;
    uint32_t asked = model_sequence_tokens(model, model->options.context_tokens);
    if (model->options.context_tokens == TARE_CONTEXT_MAX || asked <= architecture->context_tokens)
        return TARE_OK;
    if (!architecture->rotary.pair_count)
        return fail(error, TARE_ERROR_BOUNDS,
                    "a context of %u tokens is longer than the %u positions that this model has",
                    asked, architecture->context_tokens);
    tare_error note;
    error_set(
        &note, TARE_OK,
        "the model was trained on %u tokens of context, and may write badly past them in this "
        "one of %u",
        architecture->context_tokens, asked);
    tare_runtime_log(model->runtime, TARE_LOG_WARNING, note.message);
    return TARE_OK;
}

static void note_quantised_files(const tare_model *model) {
    for (uint32_t i = 0; i < checkpoint_tensor_count(model->checkpoint); i++) {
        const tare_type_info *type =
            tare_type_describe(checkpoint_tensor_at(model->checkpoint, i)->type);
        if (type && type->block_values > 1) {
            tare_runtime_log(model->runtime, TARE_LOG_WARNING,
                             "weights that are already quantised keep their types");
            return;
        }
    }
}

static tare_status read_tokenizer(tare_model *model, tare_error *error) {
    model->vocabulary.start_token = TARE_NO_TOKEN;
    if (!tokenizer_is_present(model->checkpoint))
        return TARE_OK;
    tare_status status = tokenizer_create(model->checkpoint, &model->tokenizer, error);
    if (!status)
        model->vocabulary = *tare_tokenizer_describe(model->tokenizer);
    return status;
}

static tare_status read_and_plan(tare_model *model, const char *path, const tare_memory_file *files,
                                 const tare_model_options *options, tare_error *error) {
    tare_status status = read_options(&model->options, options, error);
    if (!status)
        status = copy_pins(model, error);
    if (!status)
        status = files ? checkpoint_open_memory(model->runtime, files, CHECKPOINT_FOR_MODEL,
                                                &model->checkpoint, error)
                       : checkpoint_open(model->runtime, path, CHECKPOINT_FOR_MODEL,
                                         &model->checkpoint, error);
    if (!status)
        status = choose_kind(model, error);
    if (!status)
        status = read_tokenizer(model, error);
    if (!status)
        status = model->kind->read(model, error);
    if (!status)
        status = check_cache(model, error);
    if (!status)
        status = check_context(model, error);
    if (!status && model->options.weight_type)
        note_quantised_files(model);
    return status ? status : fit_choose(model, error);
}

static tare_model_info describe(const tare_model *model) {
    const struct candidate *chosen = &model->chosen;
    return (tare_model_info){
        .struct_size = sizeof(tare_model_info),
        .family = model->architecture.name,
        .parameter_count = chosen->ports.parameter_count,
        .layer_count = model->architecture.layer_count,
        .width = model->architecture.width,
        .logit_count = chosen->ports.logit_count,
        .trained_context_tokens = model->architecture.context_tokens,
        .context_tokens = chosen->sizes.context_tokens,
        .batch_tokens = chosen->sizes.batch_tokens,
        .logit_rows = chosen->sizes.logit_rows,
        .cache_type = chosen->sizes.cache_type,
        .task = model->options.task,
        .sequence_count = model->options.sequence_count,
        .sequence_tokens = model_sequence_tokens(model, chosen->sizes.context_tokens),
    };
}

static tare_status open_model(tare_runtime *runtime, const char *path,
                              const tare_memory_file *files, const tare_model_options *options,
                              tare_model **model, tare_error *error) {
    if (model)
        *model = NULL;
    if ((!path && !files) || !model)
        return fail_null(error, "opening a model");
    tare_runtime_retain(runtime);
    tare_status status = runtime ? TARE_OK : tare_runtime_create(NULL, &runtime, error);
    if (status)
        return status;
    tare_model *made = memory_allocate(tare_runtime_allocator(runtime), 1, sizeof *made);
    if (!made) {
        tare_runtime_release(runtime);
        return fail_memory(error, "opening a model");
    }
    made->runtime = runtime;
    made->region.allocator = tare_runtime_allocator(runtime);
    made->load_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    status = read_and_plan(made, path, files, options, error);
    if (status) {
        tare_model_release(made);
        return status;
    }
    made->info = describe(made);
    *model = made;
    return TARE_OK;
}

tare_status tare_model_open(tare_runtime *runtime, const char *path,
                            const tare_model_options *options, tare_model **model,
                            tare_error *error) {
    return open_model(runtime, path, NULL, options, model, error);
}

tare_status tare_model_open_memory(tare_runtime *runtime, const tare_memory_file *files,
                                   const tare_model_options *options, tare_model **model,
                                   tare_error *error) {
    return open_model(runtime, NULL, files, options, model, error);
}

void tare_model_retain(tare_model *model) {
    if (model)
        references_add(&model->references);
}

void tare_model_release(tare_model *model) {
    if (!model || !references_drop(&model->references))
        return;
    tare_runtime *runtime = model->runtime;
    tare_program_release(model->program);
    tare_plan_release(model->chosen.plan);
    tare_tokenizer_release(model->tokenizer);
    checkpoint_close(model->checkpoint);
    region_free(&model->region);
    pthread_mutex_destroy(&model->load_lock);
    memory_free(model);
    tare_runtime_release(runtime);
}

const tare_model_info *tare_model_describe(const tare_model *model) {
    return model ? &model->info : NULL;
}

tare_runtime *tare_model_runtime(const tare_model *model) {
    return model ? model->runtime : NULL;
}

tare_tokenizer *tare_model_tokenizer(const tare_model *model) {
    return model ? model->tokenizer : NULL;
}

const tare_value *tare_model_metadata(const tare_model *model, const char *key) {
    return model ? checkpoint_metadata(model->checkpoint, key) : NULL;
}

tare_plan *tare_model_plan(const tare_model *model) {
    if (!model)
        return NULL;
    const tare_program *program = model->program;
    return program ? tare_program_plan(program) : model->chosen.plan;
}

tare_status tare_model_load(tare_model *model, const tare_load_options *options,
                            tare_error *error) {
    if (!model)
        return fail_null(error, __func__);
    pthread_mutex_lock(&model->load_lock);
    tare_program *program = model->program;
    tare_status status =
        program ? TARE_OK : tare_program_load(model->chosen.plan, options, &program, error);
    model->program = program;
    pthread_mutex_unlock(&model->load_lock);
    if (status == TARE_ERROR_BUDGET)
        fit_explain_refusal(model, error);
    return status;
}

tare_status model_open_session(tare_model *model, tare_task task, tare_session **session,
                               tare_error *error) {
    if (task != model->options.task)
        return fail(error, TARE_ERROR_STATE, "the model was opened for %s, not %s",
                    tasks[model->options.task].purpose, tasks[task].purpose);
    tare_status status = tare_model_load(model, NULL, error);
    return status ? status : tare_session_open(model->program, session, error);
}
