#include "models/model.h"

#include "models/fit.h"
#include "models/tokenizer/tokenizer.h"
#include "support/error.h"
#include "support/memory.h"

static tare_status read_options(tare_model_options *options, const tare_model_options *given,
                                tare_error *error) {
    tare_status status = options_read(options, sizeof *options, given, "tare_model_options", error);
    if (status)
        return status;
    if (options->flags & ~TARE_MODEL_TRACED)
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown model flags %#x", options->flags);
    if (!options->logit_rows)
        options->logit_rows = 1;
    if (!options->sequence_count)
        options->sequence_count = 1;
    if (options->cache_type && options->cache_type != TARE_TYPE_F16 &&
        options->cache_type != TARE_TYPE_F32 && options->cache_type != TARE_TYPE_Q8_0) {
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
    model->pins.allocator = tare_runtime_allocator(model->runtime);
    tare_pin *pins = region_allocate(&model->pins, count + 1, sizeof *pins);
    bool is_copied = pins != NULL;
    /* A pin without a device is for planning to refuse. */
    for (size_t i = 0; is_copied && i < count; i++)
        is_copied =
            (pins[i].pattern = region_string(&model->pins, given[i].pattern)) &&
            (!given[i].device || (pins[i].device = region_string(&model->pins, given[i].device)));
    model->options.pins = pins;
    return is_copied ? TARE_OK : fail_memory(error, "opening a model");
}

static tare_status settle_options(tare_model *model, tare_error *error) {
    const struct architecture *architecture = &model->architecture;
    if (!model->options.cache_type)
        model->options.cache_type = TARE_TYPE_F16;
    const tare_type_info *cache = tare_type_describe(model->options.cache_type);
    if (architecture->head_width % cache->block_values)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "a %s cache holds blocks of %u values, but this model's heads have %u",
                    cache->name, cache->block_values, architecture->head_width);
    uint32_t asked = model->options.context_tokens;
    if (asked == TARE_CONTEXT_MAX || asked <= architecture->context_tokens)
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
        status = architecture_read(&model->architecture, model->checkpoint, error);
    if (!status)
        status = settle_options(model, error);
    if (!status)
        status = read_tokenizer(model, error);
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
    region_free(&model->pins);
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
