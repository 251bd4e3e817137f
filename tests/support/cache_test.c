#include "support/cache.h"
#include "support/memory.h"
#include "tests/common.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(cache, .fini = end_test, .timeout = 60);

static bool holds(const char *folder, const char *name, uint64_t max_bytes, const char *text) {
    uint64_t bytes;
    char *data = cache_read(&watched_allocator, folder, name, max_bytes, &bytes);
    bool is_same = data ? text && bytes == strlen(text) && strcmp(data, text) == 0 : !text;
    memory_free(data);
    return is_same;
}

/* The published FNV-1a of "foobar", with the offset taken out. */
Test(cache, the_hash_is_fnv_1a_and_can_be_continued) {
    cr_expect_eq(cache_hash(cache_hash(0, "foo", 3), "bar", 3),
                 UINT64_C(0x85944171F73967E8) ^ UINT64_C(0xCBF29CE484222325));
}

Test(cache, a_file_is_written_into_new_folders_and_replaced) {
    const char *folder = test_text("%s/new/folder", test_folder());
    cr_expect(holds(folder, "a/b", 100, NULL));
    cr_assert(cache_write(folder, "a/b", "first", 5));
    cr_expect(holds(folder, "a/b", 5, "first"));
    cr_expect(holds(folder, "a/b", 4, NULL));
    cr_assert(cache_write(folder, "a/b", "", 0));
    cr_expect(holds(folder, "a/b", 100, ""));
}

Test(cache, any_changed_or_missing_byte_and_another_name_are_misses) {
    cr_assert(cache_write(test_folder(), "a", "some text", 9));
    char whole[100];
    FILE *file = fopen(test_text("%s/a", test_folder()), "rb");
    size_t bytes = fread(whole, 1, sizeof whole, file);
    fclose(file);
    for (size_t i = 0; i < bytes; i++) {
        test_file("a", whole, i);
        cr_expect(holds(test_folder(), "a", 100, NULL));
        whole[i] ^= 1;
        test_file("a", whole, bytes);
        cr_expect(holds(test_folder(), "a", 100, NULL));
        whole[i] ^= 1;
    }
    test_file("a", whole, bytes);
    test_file("b", whole, bytes);
    cr_expect(holds(test_folder(), "a", 100, "some text"));
    cr_expect(holds(test_folder(), "b", 100, NULL));
    watched.refuse_all = true;
    cr_expect(holds(test_folder(), "a", 100, NULL));
}

Test(cache, what_is_in_the_way_is_harmless_and_no_draft_is_left) {
    const char *file = test_file("folder/file", "", 0);
    cr_assert_eq(mkfifo(test_text("%s/pipe", test_folder()), 0600), 0);
    cr_expect(holds(test_folder(), "pipe", 100, NULL));
    cr_expect(holds(test_folder(), "folder", 1 << 20, NULL));
    cr_expect(holds(NULL, "a", 100, NULL));
    cr_expect_not(cache_write(NULL, "a", "x", 1));
    cr_expect_not(cache_write(file, "a", "x", 1));
    cr_expect_not(cache_write(test_folder(), "folder", "x", 1));

    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){8, limit.rlim_max}), 0);
    bool is_written = cache_write(test_folder(), "a", "x", 1);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    cr_expect_not(is_written);

    int entry_count = 0;
    DIR *folder = opendir(test_folder());
    for (const struct dirent *entry; (entry = readdir(folder));)
        entry_count += entry->d_name[0] != '.';
    closedir(folder);
    cr_expect_eq(entry_count, 2);
}

/* Returns null if every read gave some writer's whole text. */
static void *write_and_read(void *text) {
    for (int i = 0; i < 100; i++) {
        uint64_t bytes;
        cache_write(test_folder(), "a", text, strlen(text));
        char *data = cache_read(&watched_allocator, test_folder(), "a", 100, &bytes);
        bool is_whole = data && (strcmp(data, "short") == 0 || strcmp(data, "much longer") == 0);
        memory_free(data);
        if (!is_whole)
            return text;
    }
    return NULL;
}

Test(cache, two_writers_never_show_a_reader_half_a_file) {
    test_folder();
    pthread_t thread;
    void *outcome;
    cr_assert_eq(pthread_create(&thread, NULL, write_and_read, "short"), 0);
    cr_expect_null(write_and_read("much longer"));
    pthread_join(thread, &outcome);
    cr_expect_null(outcome);
}
