#include "tests/models/bark/speaking.h"

TestSuite(voice, .fini = end_test);

static struct spoken speak_as(tare_speaker *speaker, const char *voice) {
    OK(tare_speaker_set_voice(speaker, voice, &error));
    return speak(speaker, "Hello.", GREEDY);
}

Test(voice, is_listed_by_the_model) {
    tare_model *model = open_model(bark_fixture("tiny"), 0, NULL);
    cr_expect_str_eq(tare_speech_voice(model, 0), TINY_VOICE);
    cr_expect_null(tare_speech_voice(model, 1));
    tare_model_release(model);
}

Test(voice, is_the_same_in_any_type_and_order) {
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    struct spoken preset = speak_as(speaker, TINY_VOICE);
    cr_expect(sound_alike(preset, speak_as(speaker, bark_fixture("other-types.npz"))));
    cr_expect_not(sound_alike(preset, speak_as(speaker, bark_fixture("brief.npz"))));
    cr_expect_not(sound_alike(preset, speak_as(speaker, NULL)));
    tare_speaker_release(speaker);
}

/* An .npy file whose values are the bytes of `values`. */
static const char *write_array(const char *name, const char *header, const char *values) {
    char *bytes = test_text("\x93NUMPY\1_%c_%s%s", (int)strlen(header), header, values);
    size_t count = strlen(bytes);
    bytes[7] = bytes[9] = 0;
    return test_file(name, bytes, count);
}

static void check_refusal(const char *path, const char *header, const char *values,
                          tare_status status, const char *words) {
    const char *folder = tiny_with("speaker_embeddings_path.json",
                                   test_text("{\"v\": {\"semantic_prompt\": \"%s\"}}", path));
    write_array(test_text("%s/a.npy", strrchr(folder, '/') + 1), header, values);
    tare_speaker *speaker = open_speaker(folder, NULL);
    REFUSED(tare_speaker_set_voice(speaker, "v", &error), status, words);
    tare_speaker_release(speaker);
}

static void check_array(const char *type, const char *shape, const char *values,
                        const char *words) {
    const char *header =
        test_text("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", type, shape);
    check_refusal("a.npy", header, values, TARE_ERROR_FORMAT, words);
}

Test(voice, is_refused_if_its_arrays_are_not_tokens) {
    check_array("|O", "(2,)", "ab", "a.npy: holds values of the type '|O', not integers");
    check_array("<f4", "(2,)", "abcdefgh", "'<f4', not integers");
    check_array("|u1", "()", "a", "one or two axes");
    check_array("|u1", "(1, 1, 2)", "ab", "one or two axes");
    check_array("|u1", "(2, 2)", "abab", "has 2 by 2 values, but must have 1 by at least 2");
    check_array("|u1", "(1,)", "a", "has 1 by 1 values");
    check_array("<u2", "(2,)", "abc", "cut short");
    check_array("<i8", "(99999999999999999999999, 2)", "ab", "cut short");
    check_array("|u1", "(2,)", "cd", "the value 100, but must have values from 0 to 99");
    check_array("|i1", "(2,)", "c\xFF", "the value -1,");
    check_array("|u1", "(2,)", "ab", "no file inside the folder for the coarse_prompt of 'v'");
    check_refusal("a.npy", "?", "", TARE_ERROR_FORMAT, "not integers");
}

Test(voice, is_refused_if_its_files_are_missing_or_outside_the_folder) {
    check_refusal("b.npy", "?", "", TARE_ERROR_FILE, "b.npy");
    check_refusal("config.json", "?", "", TARE_ERROR_FORMAT, "is not a NumPy array");
    static const char *const outside[] = {"../bark-1/a.npy", "v/../../bark-1/a.npy", "..", "/a.npy",
                                          "a.npy\\u0000b"};
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++)
        check_refusal(outside[i], "?", "", TARE_ERROR_FORMAT, "no file inside the folder");
}

Test(voice, is_the_same_if_it_is_compressed) {
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    struct spoken plain = speak_as(speaker, bark_fixture("brief.npz"));
    cr_expect(sound_alike(plain, speak_as(speaker, bark_fixture("compressed.npz"))));
    tare_speaker_release(speaker);
}

Test(voice, stays_as_it_was_when_another_is_refused) {
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    struct spoken before = speak_as(speaker, TINY_VOICE);
    REFUSED(tare_speaker_set_voice(speaker, "v2/nobody", &error), TARE_ERROR_ARGUMENT,
            "neither a file nor one of the model's 1, such as 'v2/tiny_speaker'");
    REFUSED(tare_speaker_set_voice(speaker, bark_fixture("long.json"), &error), TARE_ERROR_FORMAT,
            "is not an .npz file");
    REFUSED(tare_speaker_set_voice(speaker, fixture("forms/records.pt"), &error), TARE_ERROR_FORMAT,
            "lacks the member semantic_prompt.npy");
    /* Its last array is spoilt, so the first two have been read by then. */
    size_t bytes = file_bytes(bark_fixture("brief.npz"));
    char *archive = read_file(bark_fixture("brief.npz"));
    *(char *)memmem(archive, bytes, "(8, 46)", 7) = '[';
    REFUSED(tare_speaker_set_voice(speaker, test_file("bad.npz", archive, bytes), &error),
            TARE_ERROR_FORMAT, "bad.npz: fine_prompt.npy: is not an array");
    cr_expect(sound_alike(before, speak(speaker, "Hello.", GREEDY)));
    tare_speaker_release(speaker);
}

Test(voice, that_is_made_up_is_the_first_speech_and_then_stays) {
    /* Two passages of 6 tokens pass the 9 that the coarse stage looks back. */
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    struct spoken first = speak(speaker, "Hello.", GREEDY);
    cr_expect_not(sound_alike(first, speak(speaker, "Hello.", GREEDY)));
    struct spoken settled = speak(speaker, "Hello.", GREEDY);
    speak(speaker, "Something else.", SPEECH(.seed = 1));
    cr_expect(sound_alike(settled, speak(speaker, "Hello.", GREEDY)));
    cr_expect(sound_alike(first, speak_as(speaker, NULL)));
    tare_speaker_release(speaker);
}
