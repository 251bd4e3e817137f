#include "tests/models/bark/speaking.h"

#include "support/numbers.h"

#include <unistd.h>

enum { MAX_SAMPLES = 1 << 14 };

const char *bark_fixture(const char *name) {
    return test_text(TARE_SOURCE_DIR "/tests/models/bark/fixtures/%s", name);
}

const char *tiny_with(const char *name, const char *text) {
    static const char *const files[] = {"config.json",        "generation_config.json",
                                        "pytorch_model.bin",  "tokenizer.json",
                                        "speaker_embeddings", "speaker_embeddings_path.json"};
    static unsigned count;
    test_file(test_text("bark-%u/%s", ++count, text ? name : "README.md"), text ? text : "",
              text ? strlen(text) : 0);
    const char *folder = test_text("%s/bark-%u", test_folder(), count);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i], name) != 0)
            cr_assert_eq(symlink(bark_fixture(test_text("tiny/%s", files[i])),
                                 test_text("%s/%s", folder, files[i])),
                         0);
    return folder;
}

/* Adds members to the end of a section, where they win over those of the same names. */
static const char *amend(const char *json, const char *section, const char *members,
                         const char *more) {
    const char *end = strchr(strstr(json, section), '}');
    return test_text("%.*s, %s%s%s%s", (int)(end - json), json, members, *more ? ", " : "", more,
                     end);
}

const char *quick_with(const char *semantic, const char *coarse, const char *fine) {
    const char *json = read_file(bark_fixture("tiny/generation_config.json"));
    json = amend(json, "semantic_config",
                 "\"max_input_semantic_length\": 160, \"max_new_tokens\": 6", semantic);
    json = amend(json, "coarse_acoustics_config",
                 "\"max_coarse_input_length\": 16, \"max_coarse_history\": 30", coarse);
    json = amend(json, "fine_acoustics_config",
                 "\"max_fine_input_length\": 32, \"max_fine_history_length\": 16", fine);
    return tiny_with("generation_config.json", json);
}

tare_speaker *open_speaker(const char *path, const tare_model_options *options) {
    tare_model *model = open_model(path, 0, options);
    tare_speaker *speaker;
    OK(tare_speaker_open(model, &speaker, &error));
    tare_model_release(model);
    return speaker;
}

struct spoken speak(tare_speaker *speaker, const char *text, const tare_speech_options *options) {
    struct spoken spoken = {.samples = test_memory(MAX_SAMPLES * sizeof(float))};
    OK(tare_speaker_say(speaker, text, TARE_WHOLE_STRING, options, &error));
    const tare_audio *audio;
    tare_status status;
    while (!(status = tare_speaker_next(speaker, &audio, &error)) && audio) {
        if (spoken.sample_count + audio->sample_count > MAX_SAMPLES ||
            spoken.passage_count == MAX_PASSAGES)
            cr_assert_fail("the speech is too long for this helper");
        for (uint32_t i = 0; i < audio->sample_count; i++)
            spoken.samples[spoken.sample_count++] = audio->samples[i];
        if (audio->ends_passage)
            spoken.ends[spoken.passage_count++] = *audio;
    }
    OK(status);
    return spoken;
}

bool sound_alike(struct spoken a, struct spoken b) {
    cr_assert(a.sample_count && b.sample_count);
    return a.sample_count == b.sample_count &&
           largest_difference(a.samples, b.samples, a.sample_count) == 0;
}

static tare_checkpoint *open_reference(const char *name) {
    tare_runtime *runtime = open_runtime(0);
    tare_checkpoint *checkpoint;
    OK(tare_checkpoint_open(runtime, bark_fixture(test_text("%s.safetensors", name)), &checkpoint,
                            &error));
    tare_runtime_release(runtime);
    return checkpoint;
}

const void *read_reference(const char *name, const char *tensor, size_t *rows) {
    tare_checkpoint *checkpoint = open_reference(name);
    const tare_tensor_info *info = tare_checkpoint_find_tensor(checkpoint, tensor);
    void *data = test_memory(info->bytes);
    OK(tare_source_read(info->source, info->offset, data, info->bytes, &error));
    *rows = info->shape[0];
    tare_checkpoint_release(checkpoint);
    return data;
}

const char *reference_text(const char *name) {
    tare_checkpoint *checkpoint = open_reference(name);
    const tare_value *value = tare_checkpoint_metadata(checkpoint, "__metadata__.text");
    const char *text = test_text("%s", tare_value_string(value, ""));
    tare_checkpoint_release(checkpoint);
    return text;
}
