/* Voices as .npz files: damage, limits, and the memory that the plan gives to reading them. */
#include "models/bark/voice.h"
#include "tests/models/bark/speaking.h"
#include "tests/models/formats/zip_writer.h"

static tare_runtime *runtime;
static struct voice voice;

static void begin(void) {
    OK(tare_runtime_create(OPTIONS(tare_runtime_options, .allocator = &watched_allocator), &runtime,
                           &error));
    voice = voice_shape(&(struct recipe){.semantic = {.text_tokens = 5, .end_token = 100},
                                         .coarse = {.history_tokens = 8},
                                         .fine = {.history_frames = 3, .codebook_count = 8},
                                         .codebook_size = 32});
    for (struct track *track = voice.tracks; track < voice.tracks + TRACK_COUNT; track++)
        track->values = test_memory(sizeof *track->values * track->capacity * track->width);
}

static void end(void) {
    tare_runtime_release(runtime);
    end_test();
}

TestSuite(voice_archive, .init = begin, .fini = end);

static tare_status read_archive(const void *data, size_t bytes) {
    const tare_memory_file files[] = {{"a.npz", data, bytes}, {0}};
    uint64_t held_bytes = watched.live_bytes;
    watched.peak_bytes = held_bytes;
    tare_status status =
        voice_read_archive(&voice, (struct place){runtime, NULL, files}, files->name, &error);
    if (watched.peak_bytes - held_bytes > VOICE_READING_BYTES)
        cr_assert_fail("it took %zu bytes", (size_t)(watched.peak_bytes - held_bytes));
    return status;
}

static uint64_t voice_checksum(void) {
    uint64_t checksum = 0;
    for (const struct track *track = voice.tracks; track < voice.tracks + TRACK_COUNT; track++)
        checksum = crc32_z(checksum, (const Bytef *)track->values,
                           sizeof *track->values * track->count * track->width);
    return checksum;
}

static const char *const FIXTURES[] = {"brief.npz", "compressed.npz"};

Test(voice_archive, with_any_byte_changed_is_refused_or_gives_the_same_voice) {
    for (int i = 0; i < 2; i++) {
        size_t bytes = file_bytes(bark_fixture(FIXTURES[i])), refusals = 0;
        char *archive = read_file(bark_fixture(FIXTURES[i]));
        OK(read_archive(archive, bytes));
        uint64_t checksum = voice_checksum();
        for (size_t at = 0; at < bytes; at++) {
            archive[at] ^= 1;
            if (read_archive(archive, bytes))
                refusals++;
            else if (voice_checksum() != checksum)
                cr_assert_fail("byte %zu of %s changes the voice", at, FIXTURES[i]);
            archive[at] ^= 1;
        }
        cr_expect_gt(refusals, bytes / 2);
    }
}

Test(voice_archive, survives_refused_memory) {
    size_t bytes = file_bytes(bark_fixture("compressed.npz"));
    const char *archive = read_file(bark_fixture("compressed.npz"));
    watched.calls = 0;
    OK(read_archive(archive, bytes));
    for (uint64_t call = watched.calls; call > 0; call--) {
        watched.calls = 0;
        watched.refuse_call = call;
        REFUSED(read_archive(archive, bytes), TARE_ERROR_MEMORY, "out of memory");
    }
}

/* Its first member has so many bytes, and is said to be deflated if `is_deflated`. The others have
 * names of `name_bytes`. */
static tare_status read_with(size_t bytes, bool is_deflated, int other_count, int name_bytes) {
    enum { METHOD_OFFSET = 10, DEFLATE = 8 }; /* in an entry of the archive's directory */
    tare_memory_file *members = test_memory((other_count + 2) * sizeof *members);
    members[0] = (tare_memory_file){"semantic_prompt.npy", test_memory(bytes), bytes};
    for (int i = 1; i <= other_count; i++)
        members[i] = (tare_memory_file){test_text("%0*d", name_bytes, i), "", 0};
    char *archive = zip_write(members, &bytes);
    ((char *)memmem(archive, bytes, "PK\1\2", 4))[METHOD_OFFSET] = is_deflated ? DEFLATE : 0;
    tare_status status = read_archive(archive, bytes);
    free(archive);
    return status;
}

Test(voice_archive, has_limits) {
    REFUSED(read_with(1 << 17, true, 31, 1024), TARE_ERROR_FORMAT, "is damaged");
    REFUSED(read_with(1, false, 32, 1), TARE_ERROR_FORMAT, "more members than the limit of 32");
    REFUSED(read_with(1, false, 1, 1025), TARE_ERROR_FORMAT, "longer than the limit of 1024 bytes");
    REFUSED(read_with((16 << 20) + 1, true, 0, 0), TARE_ERROR_FORMAT, "the limit of 16.0 MiB");
}
