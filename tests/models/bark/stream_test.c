#include "tests/models/bark/speaking.h"

TestSuite(stream, .fini = end_test);

struct listener {
    struct spoken wanted;
    size_t heard_count;
    bool pauses;
};

static int32_t hear(void *context, const tare_audio *audio) {
    struct listener *listener = context;
    if (!audio->sample_count)
        return 0;
    cr_assert_leq(listener->heard_count + audio->sample_count, listener->wanted.sample_count);
    cr_assert_arr_eq(audio->samples, listener->wanted.samples + listener->heard_count,
                     audio->sample_count * sizeof(float));
    listener->heard_count += audio->sample_count;
    return listener->pauses;
}

Test(stream, a_function_gets_the_samples_and_can_pause_them) {
    tare_speaker *speaker = open_speaker(QUICK, NULL);
    OK(tare_speaker_set_voice(speaker, TINY_VOICE, &error));
    struct listener listener = {speak(speaker, "Say 0.", GREEDY), .pauses = true};
    OK(tare_speaker_say(speaker, "Say 0.", TARE_WHOLE_STRING, GREEDY, &error));
    REFUSED(tare_speaker_stream(speaker, NULL, NULL, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_speaker_stream(speaker, hear, &listener, &error), TARE_ERROR_CANCELLED, "stopped");
    listener.pauses = false;
    OK(tare_speaker_stream(speaker, hear, &listener, &error));
    cr_expect(listener.heard_count && listener.heard_count == listener.wanted.sample_count);
    tare_speaker_release(speaker);
}
