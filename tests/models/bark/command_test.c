/* tare speak, and tare plan of a speech model. */
#include "tests/cli/spawn.h"
#include "tests/models/bark/speaking.h"

#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void leave(void) {
    sandbox_leave();
    end_test();
}

TestSuite(command, .init = sandbox_enter, .fini = leave, .timeout = 120);

enum { HEADER_BYTES = 44 };

/* Checks the header, field by field, of one channel at 24 kHz and 16 bits. */
static const int16_t *read_wav(const char *path, size_t *count) {
    size_t bytes;
    const char *file = file_read(path, &bytes);
    cr_assert_geq(bytes, HEADER_BYTES);
    const uint32_t sizes[] = {bytes - 8, bytes - HEADER_BYTES};
    cr_assert_arr_eq(file, "RIFF", 4);
    cr_assert_arr_eq(file + 4, &sizes[0], 4);
    cr_assert_arr_eq(file + 8, "WAVEfmt \20\0\0\0\1\0\1\0\xC0\x5D\0\0\x80\xBB\0\0\2\0\20\0data",
                     32);
    cr_assert_arr_eq(file + 40, &sizes[1], 4);
    *count = sizes[1] / 2;
    return (const int16_t *)(file + HEADER_BYTES);
}

static const char *write_words(const char *path, int count) {
    static const char *const words[] = {"Rain ", "fell ", "on ", "the ", "harbour. "};
    FILE *file = fopen(path, "w");
    for (int i = 0; i < count; i++)
        fputs(words[i % 5], file);
    fclose(file);
    return path;
}

Test(command, writes_the_waveform_of_transformers) {
    const json_t *result =
        TARE_JSON("speak", bark_fixture("tiny"), "-p", reference_text("voiced"), "-o", "out.wav",
                  "--voice", TINY_VOICE, "--temp", "0", "--cache", "f32");
    size_t count, expected_count;
    const int16_t *samples = read_wav("out.wav", &count);
    const float *expected = read_reference("voiced", "samples", &expected_count);
    cr_assert_eq(count, expected_count);
    double difference = 0;
    for (size_t i = 0; i < count; i++)
        difference = fmax(difference, fabs(samples[i] / 32768.0 - fmax(fmin(expected[i], 1), -1)));
    cr_expect_leq(difference, 1e-3);
    cr_expect_float_eq(json_real_value(member(result, "seconds")), (double)count / 24000, 1e-9);
    cr_expect_str_eq(string_at(result, "stop"), "end");
    cr_expect_eq(integer_at(result, "warnings"), 0);
}

Test(command, reports_a_seed_that_gives_the_same_again_and_what_was_not_spoken) {
    const char *model = QUICK;
    struct outcome first = TARE("speak", model, "-p", "Hi \33[2J😀", "-o", "a.wav", "--json");
    cr_expect(strstr(first.messages, "cannot read some characters, in \"Hi "));
    cr_expect(strstr(first.messages, "may have left words out") && !strchr(first.messages, '\33'));
    const char *seed = text_of("%lld", (long long)integer_at(result_of(first), "seed"));
    TARE_JSON("speak", model, "-p", "Hi \33[2J😀", "-o", "b.wav", "--seed", seed);
    size_t count, other_count;
    const int16_t *samples = read_wav("a.wav", &count), *others = read_wav("b.wav", &other_count);
    cr_assert(count > 0 && count == other_count);
    cr_expect_arr_eq(samples, others, count * sizeof *samples);
}

Test(command, gives_a_pipe_the_au_format) {
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    struct outcome outcome =
        SPAWN(.words = WORDS("speak", QUICK, "-p", "Hi", "-o", "-", "--temp", "0"),
              .output = ends[1]);
    cr_assert_eq(outcome.status, 0, "%s", outcome.messages);
    char bytes[256];
    cr_expect_eq(read(ends[0], bytes, sizeof bytes), 24 + 9 * FRAME_SAMPLES * 2);
    cr_expect_arr_eq(bytes, ".snd", 4);
}

/* The first file that matches the pattern, or null. */
static const char *find_file(const char *pattern) {
    glob_t found;
    const char *path = glob(pattern, 0, NULL, &found) ? NULL : text_of("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static bool has_audio(const char *path) {
    struct stat facts;
    return path && stat(path, &facts) == 0 && facts.st_size > HEADER_BYTES;
}

/* Interrupts a run to out.wav once a file that matches the pattern has audio. */
static const json_t *interrupt_at(const char *pattern) {
    const char *text = write_words("long.txt", 200000);
    struct child child = child_start(
        (struct launch){.words = WORDS("speak", QUICK, "-f", text, "-o", "out.wav", "--json")});
    for (int i = 0; i < 10000 && !has_audio(find_file(pattern)); i++)
        usleep(10000);
    kill(child.id, SIGINT);
    const json_t *result = result_of(child_finish(child));
    cr_expect_str_eq(string_at(result, "stop"), "cancelled");
    cr_assert(has_audio(find_file(pattern)));
    size_t count;
    read_wav(find_file(pattern), &count);
    cr_expect_eq(integer_at(result, "samples"), (int64_t)count);
    return result;
}

Test(command, leaves_a_file_that_plays_when_it_is_interrupted) {
    cr_expect_null(json_object_get(interrupt_at("out.wav"), "draft"));
}

Test(command, keeps_both_an_earlier_file_and_the_speech_so_far_when_it_is_interrupted) {
    file_write("out.wav", "old", 3);
    const char *draft = string_at(interrupt_at("out.wav.*"), "draft");
    cr_expect_str_eq(strrchr(draft, '/') + 1, find_file("out.wav.*"));
    cr_expect_str_eq(file_read("out.wav", NULL), "old");
}

Test(command, keeps_an_earlier_file_when_writing_fails) {
    const char *model = quick_with("\"max_new_tokens\": 200", "", "");
    file_write("out.wav", "old", 3);
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024, usual.rlim_max});
    struct child child = child_start((struct launch){
        .words = WORDS("speak", model, "-p", "Hi", "-o", "out.wav", "--temp", "0")});
    setrlimit(RLIMIT_FSIZE, &usual);
    struct outcome outcome = child_finish(child);
    cr_assert(outcome.status == 1 && strstr(outcome.messages, "out.wav: File too large"), "%d: %s",
              outcome.status, outcome.messages);
    cr_expect_str_eq(file_read("out.wav", NULL), "old");
    cr_assert(has_audio(find_file("out.wav.*")));
    cr_expect(strstr(outcome.messages, find_file("out.wav.*")));
}

Test(command, replaces_an_earlier_file_through_a_link_and_with_its_permissions) {
    cr_assert_eq(chmod(write_words("out.wav", 1000), 0640), 0);
    cr_assert_eq(symlink("out.wav", "link"), 0);
    TARE_JSON("speak", QUICK, "-p", "Hi", "-o", "link", "--temp", "0");
    size_t count;
    read_wav("out.wav", &count);
    cr_expect_eq(count, 9 * (size_t)FRAME_SAMPLES);
    struct stat facts;
    cr_expect(stat("out.wav", &facts) == 0 && (facts.st_mode & ACCESSPERMS) == 0640);
    cr_expect_null(find_file("out.wav.*"));
}

Test(command, refuses_what_it_cannot_do_and_keeps_the_old_file) {
    const char *model = bark_fixture("tiny");
    file_write("old.wav", "old", 3);
    check_failure(TARE("speak", model, "-p", "Hi"), 2, "needs -o FILE");
    check_failure(TARE("speak", model, "-o", "old.wav"), 2, "needs -p TEXT");
    check_failure(TARE("speak", model, "-p", "Hi", "-o", "-", "--json"), 2, "into the JSON");
    check_failure(TARE("speak", model, "-p", "Hi", "-o", "old.wav", "--voice", "x"), 2, "'x'");
    check_failure(TARE("speak", model, "-p", "Hi", "-o", "old.wav", "--budget", "host=1MiB"), 3,
                  "smallest budget");
    check_failure(TARE("speak", model, "-p", "Hi", "-o", "no/a.wav"), 1, "cannot write no/a.wav");
    check_failure(TARE("speak", model, "-p", "Hi", "-o", "/dev/full"), 1, "cannot write /dev/full");
    check_failure(TARE("speak", FIXTURE("llama"), "-p", "Hi", "-o", "old.wav"), 1, "not speaking");
    check_failure(TARE("run", model, "-p", "Hi"), 1, "is for speaking");
    check_failure(TARE("speak", model, "-p", " \n", "-o", "old.wav"), 2, "nothing to say");
    struct outcome silent =
        TARE("speak", model, "-p", "Hi", "-o", "old.wav", "--end-probability", "1e-30");
    cr_expect(silent.status == 1 && strstr(silent.messages, "no sound"), "%s", silent.messages);
    check_failure(SPAWN(.words = WORDS("speak", model, "-p", "Hi", "-o", "-"),
                        .output = open("old.wav", O_WRONLY | O_APPEND | O_CLOEXEC)),
                  1, "cannot be appended to");
    cr_expect_str_eq(file_read("old.wav", NULL), "old");
    cr_expect_null(find_file("old.wav.*"));
}

Test(command, lists_voices_and_stages) {
    cr_expect_str_eq(TARE("speak", bark_fixture("tiny"), "--voices").output, TINY_VOICE "\n");
    const json_t *plan = TARE_JSON("plan", bark_fixture("tiny"));
    const json_t *fine = json_array_get(member(plan, "stages"), TARE_SPEECH_FINE);
    cr_expect_str_eq(string_at(fine, "name"), "fine");
    cr_expect_gt(integer_at(fine, "working"), 0);
    cr_expect(strstr(TARE("plan", bark_fixture("tiny")).output, "Stage    codec: weights"));
}

/* Sanitizers add memory of their own. */
Test(command, takes_the_same_memory_for_5_words_as_for_2000, .disabled = IS_SANITIZED) {
    const char *model = quick_with("\"max_input_semantic_length\": 256, \"max_new_tokens\": 50",
                                   "\"coarse_rate_hz\": 50", "\"n_fine_codebooks\": 3");
    struct outcome outcomes[2];
    for (int i = 0; i < 2; i++)
        outcomes[i] = TARE("speak", model, "-f", write_words("text.txt", i ? 2000 : 5), "-o",
                           "out.wav", "--temp", "0", "--device", "cpu", "-t", "2", "--json");
    const json_t *few = result_of(outcomes[0]), *many = result_of(outcomes[1]);
    cr_log_info("peaks of %llu and %llu bytes, in a plan of %lld",
                (unsigned long long)outcomes[0].peak_bytes,
                (unsigned long long)outcomes[1].peak_bytes, (long long)host_bytes(many, "total"));
    cr_expect_gt(integer_at(many, "passages"), 60);
    cr_expect_eq(host_bytes(many, "total"), host_bytes(few, "total"));
    cr_expect_leq((int64_t)outcomes[1].peak_bytes, host_bytes(many, "total"));
    /* The kernel's count of resident pages is this inexact. */
    cr_expect_leq(outcomes[1].peak_bytes, outcomes[0].peak_bytes + (512 << 10));
}
