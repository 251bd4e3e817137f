/* Sequences in files. */
#include "tests/models/together.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(saved, .fini = end_test);

/* A disk that takes so many more bytes. Then it is full, or the process dies. */
static struct {
    bool is_limited, kills;
    size_t room;
} disk;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int descriptor, const void *data, size_t bytes) {
    struct stat file;
    if (disk.is_limited && fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode)) {
        if (!disk.room && disk.kills)
            raise(SIGKILL);
        if (!disk.room)
            return errno = ENOSPC, -1;
        bytes = bytes < disk.room ? bytes : disk.room;
        disk.room -= bytes;
    }
    return syscall(SYS_write, descriptor, data, bytes);
}

static tare_sequence *begun(const char *name, tare_type cache_type, uint32_t count) {
    tare_sequence *sequence = open_sequence(fixture(name), MODEL(.cache_type = cache_type));
    OK(tare_sequence_evaluate(sequence, read_expected("llama").tokens, count, 0, &error));
    return sequence;
}

static const char *saved(tare_sequence *sequence) {
    const char *path = test_text("%s/état 1.seq", test_folder());
    OK(tare_sequence_save(sequence, path, &error));
    return path;
}

/* Runs a function in a new process, and returns how that ended. */
static int in_child(void (*function)(const char *), const char *path) {
    pid_t child = fork();
    if (!child) {
        function(path);
        _exit(0);
    }
    int outcome;
    cr_assert_eq(waitpid(child, &outcome, 0), child);
    return outcome;
}

static void save_hundred(const char *path) {
    if (tare_sequence_save(begun("llama", TARE_TYPE_F32, 100), path, NULL))
        _exit(1);
}

static int32_t refuse_work(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done;
    cr_assert_fail("%lu tokens were computed again", total);
    return 1;
}

static void check_position_100(tare_sequence *sequence) {
    struct expected expected = read_expected("llama");
    OK(tare_sequence_evaluate(sequence, expected.tokens + 100, 1, 1, &error));
    cr_expect_lt(largest_difference(tare_sequence_logits(sequence, 0),
                                    expected.logits + 4 * expected.logit_count,
                                    expected.logit_count),
                 2e-4);
}

Test(saved, a_new_process_goes_on_without_computing_again) {
    const char *path = test_text("%s/saved", test_folder());
    cr_assert_eq(in_child(save_hundred, path), 0);
    tare_sequence *other =
        open_sequence(fixture("llama"), MODEL(.context_tokens = 110, .sequence_count = 2,
                                              .cache_type = TARE_TYPE_F32));
    tare_sequence *sequence;
    OK(tare_context_add_sequence(tare_sequence_context(other), &sequence, &error));
    OK(tare_sequence_evaluate(other, read_expected("llama").tokens + 9, 11, 0, &error));
    REFUSED(tare_sequence_restore(sequence, path, &error), TARE_ERROR_CONTEXT, "room for 99");
    OK(tare_sequence_rewind(other, 9, &error));
    OK(tare_sequence_restore(sequence, path, &error));
    tare_sequence_set_progress(sequence, refuse_work, NULL);
    check_position_100(sequence);
    tare_sequence_release(sequence);
    tare_sequence_release(other);
}

Test(saved, every_type_of_cache_gives_the_same_logits) {
    const tare_type types[] = {TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_Q8_0};
    for (int i = 0; i < 3; i++) {
        tare_sequence *from = begun("llama", types[i], 400), *to = begun("llama", types[i], 3);
        OK(tare_sequence_restore(to, saved(from), &error));
        cr_expect_eq(next_difference(from, to), 0);
        tare_sequence_release(from);
        tare_sequence_release(to);
    }
}

Test(saved, another_type_of_cache_is_computed_from_the_tokens) {
    tare_sequence *from = begun("llama", TARE_TYPE_Q8_0, 100),
                  *to = begun("llama", TARE_TYPE_F32, 0);
    OK(tare_sequence_restore(to, saved(from), &error));
    check_position_100(to);
    OK(tare_sequence_rewind(from, 0, &error));
    OK(tare_sequence_restore(to, saved(from), &error));
    cr_expect_eq(tare_sequence_length(to), 0);
    tare_sequence_release(from);
    tare_sequence_release(to);
}

/* The file holds the first 7 tokens of the fixture. Never write it again. */
Test(saved, format_version_1_is_read) {
    struct expected expected = read_expected("llama");
    tare_sequence *sequence = begun("llama", TARE_TYPE_F32, 0);
    OK(tare_sequence_restore(sequence, fixture("saved/version-1.seq"), &error));
    tare_sequence_set_progress(sequence, refuse_work, NULL);
    OK(tare_sequence_evaluate(sequence, expected.tokens + 7, 1, 1, &error));
    cr_expect_lt(largest_difference(tare_sequence_logits(sequence, 0),
                                    expected.logits + 3 * expected.logit_count,
                                    expected.logit_count),
                 2e-4);
    tare_sequence_release(sequence);
}

Test(saved, another_model_is_refused) {
    tare_sequence *from = begun("llama", TARE_TYPE_F16, 10);
    const char *path = saved(from);
    const char *tuned = with_settings("llama", "\"note\": 1");
    const char *weights = test_text("%s/model.safetensors", fixture("llama"));
    char *bytes = read_file(weights);
    tare_sequence *same = open_sequence(tuned, NULL);
    OK(tare_sequence_restore(same, path, &error));
    tare_sequence_release(same);

    bytes[file_bytes(weights) - 2] ^= 1;
    const char *name = test_text("%s/model.safetensors", tuned);
    cr_assert_eq(unlink(name), 0);
    FILE *file = fopen(name, "wb");
    cr_assert(file && fwrite(bytes, file_bytes(weights), 1, file) == 1 && fclose(file) == 0);
    const char *const others[][2] = {
        {tuned, "other weights"},
        {fixture("qwen2"), "other weights"},
        {with_settings("llama", "\"rope_scaling\": {\"type\": \"linear\", \"factor\": 2}"),
         "other settings"}};
    for (int i = 0; i < 3; i++) {
        tare_sequence *other = open_sequence(others[i][0], NULL);
        REFUSED(tare_sequence_restore(other, path, &error), TARE_ERROR_FORMAT, others[i][1]);
        tare_sequence_release(other);
    }
    tare_sequence_release(from);
}

Test(saved, a_damaged_file_is_refused_and_changes_nothing) {
    tare_sequence *from = begun("llama", TARE_TYPE_F32, 3),
                  *to = begun("llama", TARE_TYPE_F32, 100);
    const char *path = saved(from);
    char *bytes = read_file(path);
    size_t count = file_bytes(path);
    for (size_t at = 0; at < count; at += at < 128 ? 1 : 97) {
        tare_status cut = tare_sequence_restore(to, test_file("cut", bytes, at), &error);
        bytes[at] ^= 0x10;
        tare_status flipped = tare_sequence_restore(to, test_file("flipped", bytes, count), &error);
        bytes[at] ^= 0x10;
        cr_assert(cut == TARE_ERROR_FORMAT &&
                      flipped == (at / 4 == 2 ? TARE_ERROR_UNSUPPORTED : TARE_ERROR_FORMAT),
                  "byte %zu gave %d and %d", at, cut, flipped);
    }
    REFUSED(tare_sequence_restore(to, fixture("llama.gguf"), &error), TARE_ERROR_FORMAT,
            "not a saved sequence");
    REFUSED(tare_sequence_restore(to, "absent", &error), TARE_ERROR_FILE, "absent");
    for (uint64_t call = 1; call <= 2; call++) {
        watched.refuse_call = watched.calls + call;
        REFUSED(tare_sequence_restore(to, path, &error), TARE_ERROR_MEMORY, "memory");
    }
    check_position_100(to);
    tare_sequence_release(from);
    tare_sequence_release(to);
}

/* Files of a terabyte, most of which takes no room on the disk. */
Test(saved, a_file_that_no_sequence_could_hold_is_refused_unread) {
    enum { TYPE = 3, TOKENS, CACHED, CACHES, ROW_BYTES, HEADER_BYTES = 104 };
    cr_assert_eq(setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10}), 0);
    tare_sequence *sequence = begun("llama", TARE_TYPE_F32, 100);
    const char *whole = read_file(saved(sequence));
    for (int field = CACHED; field <= ROW_BYTES; field++) {
        uint32_t header[HEADER_BYTES / 4];
        memcpy(header, whole, sizeof header);
        header[TYPE] = TARE_TYPE_F16;
        header[field] = field == CACHES ? 1 << 25 : 1 << 30;
        header[TOKENS] = header[CACHED];
        const char *path = test_file("huge", header, sizeof header);
        off_t rows = (off_t)header[CACHED] * header[CACHES] * header[ROW_BYTES];
        cr_assert_eq(truncate(path, HEADER_BYTES + 4 * (off_t)header[TOKENS] + rows + 8), 0);
        REFUSED(tare_sequence_restore(sequence, path, &error),
                field == CACHED ? TARE_ERROR_CONTEXT : TARE_ERROR_FORMAT,
                field == CACHED ? "there is room for" : "other layers");
    }
    tare_sequence_release(sequence);
}

static void die_while_saving(const char *path) {
    disk.is_limited = disk.kills = true;
    disk.room = 20000;
    save_hundred(path);
}

Test(saved, a_save_that_is_killed_or_meets_a_full_disk_leaves_the_earlier_file) {
    const char *path = test_text("%s/saved", test_folder());
    cr_assert_eq(in_child(save_hundred, path), 0);
    const char *earlier = read_file(path);
    size_t count = file_bytes(path);
    int outcome = in_child(die_while_saving, path);
    cr_assert(WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL);

    tare_sequence *longer = begun("llama", TARE_TYPE_F32, 101);
    for (size_t room = 0; room < count; room += count / 7) {
        disk.room = room;
        disk.is_limited = true;
        tare_status status = tare_sequence_save(longer, path, &error);
        disk.is_limited = false;
        REFUSED(status, TARE_ERROR_FILE, "No space left");
    }
    REFUSED(tare_sequence_save(longer, test_folder(), &error), TARE_ERROR_FILE, "directory");
    const char *notes = test_file("notes", "mine", 4);
    REFUSED(tare_sequence_save(longer, notes, &error), TARE_ERROR_FILE, "not a saved sequence");
    cr_expect_str_eq(read_file(notes), "mine");
    OK(tare_sequence_save(longer, test_file("empty", "", 0), &error));
    cr_assert_eq(file_bytes(path), count);
    cr_expect_arr_eq(read_file(path), earlier, count);
    /* Only the killed process has left its draft. */
    glob_t drafts;
    cr_expect(glob(test_text("%s.*", path), 0, NULL, &drafts) == 0 && drafts.gl_pathc == 1);
    globfree(&drafts);
    tare_sequence_release(longer);
}
