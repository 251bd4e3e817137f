#include "tests/models/bark/speaking.h"

#include <math.h>

TestSuite(speaker, .fini = end_test);

static const char ARTICLE[] =
    "  The ferry left at dawn. Nobody on board had slept, and the coffee was cold before the "
    "harbour was out of sight.\n\nBy noon the wind had turned, the gulls had given up, the cook "
    "had "
    "burnt the soup twice, the captain had stopped answering questions, and the island was still "
    "no more than a smudge. Then it rained!\n";

static tare_speaker *open_voiced(const char *folder) {
    tare_speaker *speaker = open_speaker(folder, NULL);
    OK(tare_speaker_set_voice(speaker, TINY_VOICE, &error));
    return speaker;
}

Test(speaker, speaks_all_of_a_long_text_and_allocates_nothing) {
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    uint64_t calls = watched.calls;
    struct spoken spoken = speak(speaker, ARTICLE, GREEDY);
    cr_expect_eq(watched.calls, calls);
    size_t at = 0;
    for (const tare_audio *end = spoken.ends; end < spoken.ends + spoken.passage_count; end++) {
        cr_expect_eq(end->text_offset, at + strspn(ARTICLE + at, " \n"));
        at = end->text_offset + end->text_bytes;
        /* This model never ends, so it got ever shorter passages before that was admitted. */
        cr_expect_leq(end->text_bytes, 53);
        cr_expect_eq(end->warnings, TARE_AUDIO_CUT);
    }
    cr_expect_str_eq(ARTICLE + at, "\n");
    cr_expect_eq(spoken.sample_count, (size_t)spoken.passage_count * 9 * FRAME_SAMPLES);
    tare_speaker_release(speaker);
}

Test(speaker, keeps_passages_whole_while_the_model_ends_them) {
    tare_speaker *speaker = open_speaker(
        quick_with("\"max_input_semantic_length\": 256, \"max_new_tokens\": 50", "", ""), NULL);
    struct spoken spoken = speak(speaker, ARTICLE, GREEDY);
    cr_assert_eq(spoken.passage_count, 3);
    cr_expect_eq(spoken.ends[1].text_offset, (size_t)(strstr(ARTICLE, "By noon") - ARTICLE));
    cr_expect_eq(spoken.ends[2].text_offset, (size_t)(strstr(ARTICLE, "and the isl") - ARTICLE));
    cr_expect_eq(spoken.ends[0].warnings | spoken.ends[1].warnings | spoken.ends[2].warnings, 0);
    tare_speaker_release(speaker);
}

Test(speaker, shortens_a_passage_that_has_too_many_tokens) {
    tare_speaker *speaker =
        open_speaker(quick_with("\"max_input_semantic_length\": 8", "", ""), NULL);
    struct spoken spoken = speak(speaker, "eight of them", GREEDY);
    cr_assert_eq(spoken.passage_count, 2);
    cr_expect_eq(spoken.ends[0].text_bytes, 5);
    tare_speaker_release(speaker);
}

Test(speaker, tells_of_text_that_was_not_spoken) {
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    cr_expect(speak(speaker, "Nice 😀", GREEDY).ends[0].warnings & TARE_AUDIO_UNKNOWN);
    struct spoken silent = speak(speaker, "Hello.", SPEECH(.end_probability = 1e-30F));
    cr_expect(silent.passage_count == 1 && silent.sample_count == 0);
    cr_expect_eq(silent.ends[0].warnings, TARE_AUDIO_SILENT);
    cr_expect_eq(speak(speaker, "", NULL).passage_count, 0);
    cr_expect_eq(speak(speaker, " \n\uFEFF\u200B ", NULL).passage_count, 0);
    tare_speaker_release(speaker);
}

Test(speaker, gives_the_same_speech_for_the_same_seed) {
    tare_speaker *speaker = open_voiced(QUICK);
    struct spoken first = speak(speaker, "Hello.", SPEECH(.seed = 1));
    cr_expect_not(sound_alike(first, speak(speaker, "Hello.", SPEECH(.seed = 2))));
    cr_expect(sound_alike(first, speak(speaker, "Hello.", SPEECH(.seed = 1))));
    tare_speaker_release(speaker);
}

/* Each stage in turn is the only one that samples. */
Test(speaker, takes_each_stage_s_sampling_from_the_folder_or_the_options) {
    const char *off = "\"do_sample\": false", *hot = "\"temperature\": 9";
    const char *fine_off = "\"temperature\": 1.0";
    const char *const folders[] = {quick_with(hot, off, fine_off), quick_with(off, hot, fine_off),
                                   quick_with(off, off, hot)};
    const tare_speech_options *options[] = {SPEECH(.semantic_temperature = 9),
                                            SPEECH(.coarse_temperature = 9),
                                            SPEECH(.fine_temperature = 9)};
    tare_speaker *plain = open_voiced(quick_with(off, "\"top_k\": 1", fine_off));
    struct spoken greedy = speak(plain, "Hello.", GREEDY);
    tare_speaker_release(plain);
    plain = open_voiced(quick_with(off, off, fine_off));
    cr_expect(sound_alike(greedy, speak(plain, "Hello.", NULL)));
    for (int stage = 0; stage < 3; stage++) {
        tare_speaker *speaker = open_voiced(folders[stage]);
        struct spoken sampled = speak(speaker, "Hello.", NULL);
        cr_expect_not(sound_alike(sampled, greedy));
        cr_expect(sound_alike(sampled, speak(plain, "Hello.", options[stage])));
        tare_speaker_release(speaker);
    }
    tare_speaker_release(plain);
}

Test(speaker, can_be_cancelled_in_any_stage_and_then_speaks_as_before) {
    tare_speaker *speaker = open_voiced(quick_with("\"max_new_tokens\": 24", "", ""));
    struct spoken whole = speak(speaker, "Hello.", GREEDY);
    for (tare_speech_stage stage = 0; stage < TARE_SPEECH_STAGES; stage++) {
        const tare_audio *audio;
        OK(tare_speaker_say(speaker, "Goodbye.", TARE_WHOLE_STRING, NULL, &error));
        do
            OK(tare_speaker_next(speaker, &audio, &error));
        while (audio->stage < stage);
        cr_expect(audio->done > 0 && audio->done < audio->total);
        tare_speaker_cancel(speaker);
        cr_expect_eq(tare_speaker_next(speaker, &audio, &error), TARE_ERROR_CANCELLED);
        cr_expect_null(audio);
        OK(tare_speaker_next(speaker, &audio, &error));
        cr_expect_null(audio);
        cr_expect(sound_alike(whole, speak(speaker, "Hello.", GREEDY)));
    }
    tare_speaker_release(speaker);
}

/* The tiny model's folder, with a NaN at the start of one of its F32 tensors. */
static const char *with_nan(const char *tensor) {
    const char *path = bark_fixture("tiny/pytorch_model.bin");
    tare_runtime *runtime = open_runtime(0);
    tare_checkpoint *checkpoint;
    OK(tare_checkpoint_open(runtime, path, &checkpoint, &error));
    char *bytes = read_file(path);
    memset(bytes + tare_checkpoint_find_tensor(checkpoint, tensor)->offset, 0xFF, sizeof(float));
    tare_checkpoint_release(checkpoint);
    tare_runtime_release(runtime);
    const char *folder = tiny_with("pytorch_model.bin", NULL);
    return test_file(test_text("%s/pytorch_model.bin", strrchr(folder, '/') + 1), bytes,
                     file_bytes(path));
}

Test(speaker, gives_no_sample_that_is_not_finite) {
    tare_speaker *speaker = open_speaker(with_nan("codec_model.decoder.layers.9.conv.bias"), NULL);
    OK(tare_speaker_say(speaker, "Hello.", 6, GREEDY, &error));
    const tare_audio *audio;
    tare_status status;
    while (!(status = tare_speaker_next(speaker, &audio, &error)) && audio && !audio->sample_count)
        continue;
    REFUSED(status, TARE_ERROR_NUMERIC, "the codec gave a sample that is not finite");
    tare_speaker_release(speaker);
}

Test(speaker, refuses_bad_arguments_and_goes_on) {
    tare_speaker *speaker = open_speaker(QUICK, NULL), *none;
    const tare_audio *audio;
    OK(tare_speaker_say(speaker, "Hello.", 6, NULL, &error));
    REFUSED(tare_speaker_say(speaker, "ab\xFF", 3, NULL, &error), TARE_ERROR_ARGUMENT, "offset 2");
    REFUSED(tare_speaker_say(speaker, NULL, 1, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_speaker_say(speaker, "a", 1, SPEECH(.flags = 2), &error), TARE_ERROR_UNSUPPORTED,
            "flags");
    REFUSED(tare_speaker_say(speaker, "a", 1, SPEECH(.fine_temperature = NAN), &error),
            TARE_ERROR_ARGUMENT, "the fine temperature");
    REFUSED(tare_speaker_say(speaker, "a", 1, SPEECH(.end_probability = 2), &error),
            TARE_ERROR_ARGUMENT, "from 0 to 1");
    REFUSED(tare_speaker_next(speaker, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    OK(tare_speaker_next(speaker, &audio, &error));
    cr_expect_eq(audio->text_bytes, 6);
    OK(tare_speaker_say(speaker, NULL, 0, NULL, &error));
    OK(tare_speaker_next(speaker, &audio, &error));
    cr_expect_null(audio);
    tare_speaker_retain(speaker);
    tare_speaker_release(speaker);
    tare_speaker_release(speaker);

    REFUSED(tare_speaker_open(NULL, &none, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_speaker_set_voice(NULL, "a", &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_speaker_say(NULL, "a", 1, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_speaker_next(NULL, &audio, &error), TARE_ERROR_ARGUMENT, "null");
    tare_speaker_cancel(NULL);
    tare_speaker_retain(NULL);
    tare_speaker_release(NULL);
    cr_expect(!tare_speech_sample_rate(NULL) && !tare_speech_voice(NULL, 0));
    cr_expect(!tare_speech_stage_name(-1) && !tare_speech_stage_name(TARE_SPEECH_STAGES));
}

Test(speaker, needs_a_model_that_speaks_and_has_a_tokenizer) {
    tare_speaker *speaker;
    tare_plan *plan;
    tare_model *model = open_model(fixture("llama"), 0, NULL);
    REFUSED(tare_speaker_open(model, &speaker, &error), TARE_ERROR_STATE, "not speaking");
    REFUSED(tare_speech_plan_stage(model, 0, &plan, &error), TARE_ERROR_STATE, "no stages");
    cr_expect(!tare_speech_sample_rate(model) && !tare_speech_voice(model, 0));
    tare_model_release(model);
    model = open_model(tiny_with("tokenizer.json", NULL), 0, NULL);
    REFUSED(tare_speaker_open(model, &speaker, &error), TARE_ERROR_UNSUPPORTED, "no tokenizer");
    tare_model_release(model);
}

Test(speaker, plans_a_stage_with_each_allocation_failing) {
    tare_runtime *runtime = open_runtime(0);
    tare_model *model;
    tare_plan *plan;
    OK(tare_model_open(runtime, QUICK, NULL, &model, &error));
    uint64_t first = watched.calls, live = watched.live_bytes;
    OK(tare_speech_plan_stage(model, TARE_SPEECH_FINE, &plan, &error));
    tare_plan_release(plan);
    for (uint64_t call = watched.calls - first; call > 0; call--) {
        watched.refuse_call = watched.calls + call;
        tare_status status = tare_speech_plan_stage(model, TARE_SPEECH_FINE, &plan, &error);
        cr_assert(status == TARE_ERROR_MEMORY || status == TARE_OK, "%s", error.message);
        tare_plan_release(plan);
        cr_assert_eq(watched.live_bytes, live);
    }
    tare_model_release(model);
    tare_runtime_release(runtime);
}
