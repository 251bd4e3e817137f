/* hf: models, from a mock hub; and an installed command, which must find its downloader too. */
#include "support/numbers.h"
#include "tests/cli/mock_hub.h"
#include "tests/cli/spawn.h"
#include "tests/models/formats/gguf_bytes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <tare/base.h>
#include <unistd.h>

#define CACHED "hf/hub/models--acme--tiny/"
#define SNAPSHOT CACHED "snapshots/" MOCK_COMMIT "/"
#define GGUF FIXTURE("llama.gguf")
#define FORM(name) FIXTURE("forms/" name)
#define ENCODER TARE_SOURCE_DIR "/tests/models/embed/fixtures/bert"
#define BARK TARE_SOURCE_DIR "/tests/models/bark/fixtures/"
#define TARE_FETCH TARE_BUILD_DIR "/libexec/tare/tare-fetch"
#define SCORE(model) "score", model, "-p", "Hello, world", "-t", "1"

static struct mock_hub hub, storage;

static void begin(void) {
    sandbox_enter();
    mock_hub_start(&hub);
}

static void end(void) {
    mock_hub_stop(&hub);
    mock_hub_stop(&storage);
    sandbox_leave();
}

TestSuite(hub, .init = begin, .fini = end);

static void check_same_model(struct outcome outcome, const char *path) {
    cr_expect(json_equal(member(result_of(outcome), "logprobs"),
                         member(TARE_JSON(SCORE(path)), "logprobs")));
}

static void check_gives(const char *reference, const char *path) {
    check_same_model(TARE(SCORE(reference), "--json"), path);
}

/* Returns the weights. */
static struct mock_file *add_folder(const char *weights_name) {
    mock_hub_add(&hub, "config.json", FIXTURE("llama/config.json"));
    mock_hub_add(&hub, "tokenizer.json", FIXTURE("llama/tokenizer.json"));
    return mock_hub_add(&hub, weights_name, FIXTURE("llama/model.safetensors"));
}

static struct mock_file *add_text(const char *name, const char *text) {
    return mock_hub_add(&hub, name, file_write("text", text, strlen(text)));
}

static void add_index(const char *shard) {
    const char *index = text_of("{\"weight_map\": {\"lm_head.weight\": \"%s\", "
                                "\"model.norm.weight\": \"%s\"}}",
                                shard, shard);
    add_text("model.safetensors.index.json", index);
}

Test(hub, a_folder_is_downloaded_once_into_the_standard_layout) {
    struct mock_file *weights = add_folder("model.safetensors");
    struct mock_file *other = mock_hub_add(&hub, "pytorch_model.bin", GGUF);
    check_gives("hf:acme/tiny", FIXTURE("llama"));
    cr_expect(weights->sent_bytes == weights->bytes && other->sent_bytes == 0);
    cr_expect_str_eq(file_read(CACHED "refs/main", NULL), MOCK_COMMIT);
    char target[256] = "";
    cr_assert_gt(readlink(SNAPSHOT "model.safetensors", target, sizeof target - 1), 0);
    cr_expect_str_eq(target, text_of("../../blobs/%s", weights->etag));

    int requests = hub.requests;
    check_gives("hf:acme/tiny", FIXTURE("llama"));
    TARE_JSON("plan", "hf:acme/tiny");
    cr_expect_eq(hub.requests, requests);
}

Test(hub, only_the_shards_of_the_index_are_downloaded) {
    struct mock_file *shard = add_folder("model-00001-of-00001.safetensors");
    struct mock_file *other = mock_hub_add(&hub, "consolidated.safetensors", GGUF);
    add_index(shard->name);
    check_gives("hf:acme/tiny", FIXTURE("llama"));
    cr_expect(shard->sent_bytes == shard->bytes && other->sent_bytes == 0);
}

static void add_settings(const char *folder) {
    mock_hub_add(&hub, "config.json", text_of("%s/config.json", folder));
    mock_hub_add(&hub, "tokenizer.json", FIXTURE("mistral/tokenizer.json"));
}

Test(hub, pytorch_shards_serve_where_there_are_no_safetensors) {
    static const char *const names[] = {"pytorch_model-00001-of-00002.bin",
                                        "pytorch_model-00002-of-00002.bin"};
    add_settings(FORM("pytorch-shards"));
    for (int i = 0; i < 2; i++)
        mock_hub_add(&hub, names[i], text_of("%s/%s", FORM("pytorch-shards"), names[i]));
    add_text("pytorch_model.bin.index.json",
             text_of("\xEF\xBB\xBF%s",
                     file_read(FORM("pytorch-shards/pytorch_model.bin.index.json"), NULL)));
    struct mock_file *other = mock_hub_add(&hub, "training_args.bin", GGUF);
    TARE_JSON("plan", "hf:acme/tiny");
    check_gives("hf:acme/tiny", FIXTURE("mistral"));
    cr_expect_eq(other->sent_bytes, 0);
}

Test(hub, a_split_gguf_file_is_one_model) {
    struct mock_file *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = mock_hub_add(&hub, text_of("q/a-0000%d-of-00003.gguf", i + 1),
                                text_of("%s-0000%d-of-00003.gguf", FORM("split"), i + 1));
    TARE_JSON("tokenize", "hf:acme/tiny/q/a-00003-of-00003.gguf", "-p", "Hello");
    cr_expect(parts[1]->sent_bytes == 0 && parts[2]->sent_bytes == 0);
    TARE_JSON("plan", "hf:acme/tiny");
    cr_expect_lt(parts[1]->sent_bytes, parts[1]->bytes);
    check_gives("hf:acme/tiny/q/a-00002-of-00003.gguf", FORM("split-00001-of-00003.gguf"));

    cr_assert_eq(rename("hf", "first"), 0);
    parts[2]->name = "b.gguf";
    check_failure(TARE("run", "hf:acme/tiny"), 2,
                  "2 files, as hf:acme/tiny/FILE: q/a-00001-of-00003.gguf, b.gguf");
    check_failure(TARE("run", "hf:acme/tiny/q/a-00001-of-00003.gguf"), 1, "has no q/a-00003-of");
}

/* The downloader alone, so that the files need not make a model. */
static struct outcome fetch_voice(const char *voice) {
    return SPAWN(WORDS("2", "acme/tiny", voice), .program = TARE_FETCH);
}

Test(hub, templates_pooling_and_one_voice_come_with_a_folder) {
    static const char *const wanted[] = {"config.json",
                                         "generation_config.json",
                                         "chat_template.jinja",
                                         "vocab.txt",
                                         "modules.json",
                                         "sentence_bert_config.json",
                                         "config_sentence_transformers.json",
                                         "1_Pooling/config.json",
                                         "pytorch_model.bin",
                                         "v2/a_1.npy",
                                         "v2/a_2.npy"};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        add_text(wanted[i], wanted[i]);
    struct mock_file *other_voice = add_text("b.npy", "b"),
                     *other = add_text("onnx/config.json", "c");
    add_text("../../../../../c.npy", "c");
    add_text("speaker_embeddings_path.json",
             "{\"repo_or_path\": \"acme/other\", \"b\": {\"fine_prompt\": \"b.npy\"},"
             "\"v2/a\": {\"coarse_prompt\": \"v2/a_1.npy\", \"fine_prompt\": \"v2/a_2.npy\"},"
             "\"c\": {\"fine_prompt\": \"../../../../../c.npy\"}}");
    cr_assert_eq(fetch_voice("v2/a").status, 0);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        cr_expect_str_eq(file_read(text_of(SNAPSHOT "%s", wanted[i]), NULL), wanted[i]);
    cr_expect_eq(fetch_voice("absent").status, 0);
    cr_expect(other_voice->sent_bytes == 0 && other->sent_bytes == 0);
    cr_expect(strstr(fetch_voice("c").output, "would leave the cache"));
    cr_expect_neq(access("c.npy", F_OK), 0);
}

#define SPEAK(model, output) "speak", model, "-p", "Hi", "-o", output, "--temp", "0"

Test(hub, a_voice_is_downloaded_when_it_is_first_spoken_in) {
    static const char *const names[] = {"config.json",
                                        "tokenizer.json",
                                        "pytorch_model.bin",
                                        "speaker_embeddings_path.json",
                                        "speaker_embeddings/v2/tiny_speaker_semantic_prompt.npy",
                                        "speaker_embeddings/v2/tiny_speaker_coarse_prompt.npy",
                                        "speaker_embeddings/v2/tiny_speaker_fine_prompt.npy"};
    const char *voice = "v2/tiny_speaker";
    struct mock_file *last = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        last =
            mock_hub_add(&hub, names[i],
                         file_copy(text_of(BARK "tiny/%s", names[i]), text_of("a/%s", names[i])));
    mock_hub_add(&hub, "generation_config.json",
                 file_copy(BARK "narrow.json", "a/generation_config.json"));
    cr_expect_str_eq(TARE("speak", "hf:acme/tiny", "--voices").output, text_of("%s\n", voice));
    TARE_JSON(SPEAK("hf:acme/tiny", "plain.wav"));
    cr_expect_eq(last->sent_bytes, 0);
    setenv("HF_HUB_OFFLINE", "1", 1);
    check_failure(TARE(SPEAK("hf:acme/tiny", "hub.wav"), "--voice", voice), 1,
                  "_prompt.npy is not in the cache");
    unsetenv("HF_HUB_OFFLINE");

    TARE_JSON(SPEAK("hf:acme/tiny", "hub.wav"), "--voice", voice);
    TARE_JSON(SPEAK("a", "local.wav"), "--voice", voice);
    size_t bytes, local_bytes, plain_bytes;
    const char *audio = file_read("hub.wav", &bytes), *local = file_read("local.wav", &local_bytes);
    const char *plain = file_read("plain.wav", &plain_bytes);
    cr_expect(bytes == local_bytes && memcmp(audio, local, bytes) == 0);
    cr_expect(bytes != plain_bytes || memcmp(audio, plain, bytes) != 0);
    for (int i = 0; i < hub.file_count; i++)
        cr_expect_lt(hub.files[i].sent_bytes, 2 * hub.files[i].bytes, "%s", hub.files[i].name);

    int requests = hub.requests;
    TARE_JSON(SPEAK("hf:acme/tiny", "hub.wav"), "--voice", voice);
    TARE_JSON(SPEAK("hf:acme/tiny", "hub.wav"), "--voice", text_of(BARK "brief.npz"));
    check_failure(TARE(SPEAK("hf:acme/tiny", "hub.wav"), "--voice", "nobody"), 2, voice);
    cr_expect_eq(hub.requests, requests);
}

Test(hub, what_another_program_cached_needs_no_request) {
    file_write(CACHED "refs/main", MOCK_COMMIT, strlen(MOCK_COMMIT));
    file_copy(FIXTURE("llama/config.json"), SNAPSHOT "config.json");
    file_copy(FIXTURE("llama/tokenizer.json"), SNAPSHOT "tokenizer.json");
    file_copy(FIXTURE("llama/model.safetensors"), SNAPSHOT "model.safetensors");
    file_copy(GGUF, SNAPSHOT "q/a.gguf");
    check_gives("hf:acme/tiny", FIXTURE("llama"));
    cr_assert_eq(rename("hf/hub", "elsewhere"), 0);
    setenv("HF_HUB_CACHE", "elsewhere", 1);
    check_gives("hf:acme/tiny/q/a.gguf", GGUF);
    cr_expect_eq(hub.requests, 0);
}

Test(hub, a_cached_encoder_is_complete_only_with_its_pooling) {
    static const char *const names[] = {"config.json", "tokenizer.json", "model.safetensors"};
    file_write(CACHED "refs/main", MOCK_COMMIT, strlen(MOCK_COMMIT));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        file_copy(text_of("%s/%s", ENCODER, names[i]), text_of(SNAPSHOT "%s", names[i]));
    setenv("HF_HUB_OFFLINE", "1", 1);
    check_failure(TARE("plan", "hf:acme/tiny"), 1, "modules.json is not in the cache");
    file_write(CACHED ".no_exist/" MOCK_COMMIT "/modules.json", "", 0);
    TARE_JSON("plan", "hf:acme/tiny");
}

Test(hub, voices_are_listed_though_another_program_cached_the_model_without_them) {
    static const char *const names[] = {"config.json", "generation_config.json", "tokenizer.json",
                                        "pytorch_model.bin", "speaker_embeddings_path.json"};
    file_write(CACHED "refs/main", MOCK_COMMIT, strlen(MOCK_COMMIT));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = text_of(BARK "tiny/%s", names[i]);
        mock_hub_add(&hub, names[i], path);
        if (i + 1 < COUNT_OF(names))
            file_copy(path, text_of(SNAPSHOT "%s", names[i]));
    }
    TARE_JSON("plan", "hf:acme/tiny");
    cr_expect_eq(hub.requests, 0);
    cr_expect_str_eq(TARE("speak", "hf:acme/tiny", "--voices").output, "v2/tiny_speaker\n");
}

Test(hub, a_gguf_file_is_named_or_the_only_one) {
    mock_hub_add(&hub, "a.gguf", GGUF);
    check_gives("hf:acme/tiny", GGUF);
    mock_hub_add(&hub, "big ones/b 2.gguf", FIXTURE("gpt2.gguf"));
    check_gives("hf:acme/tiny/big ones/b 2.gguf", FIXTURE("gpt2.gguf"));
    check_failure(TARE("run", "hf:acme/tiny"), 2, "a.gguf, big ones/b 2.gguf");
    check_failure(TARE("run", "hf:acme/tiny/c.gguf"), 1, "a.gguf, big ones/b 2.gguf");
    check_failure(TARE("run", "hf:acme/tiny/model.safetensors"), 2, "give hf:acme/tiny");
}

static void check_headers_suffice(const struct mock_file *weights, const char *path) {
    cr_expect_str_eq(TARE("tokenize", "hf:acme/tiny", "-p", "Hello").output,
                     TARE("tokenize", path, "-p", "Hello").output);
    cr_expect_eq(host_bytes(TARE_JSON("plan", "hf:acme/tiny"), "weights"),
                 host_bytes(TARE_JSON("plan", path), "weights"));
    if (!hub.ignores_ranges)
        cr_expect_lt(weights->sent_bytes, weights->bytes / 3);
    cr_expect_neq(access(text_of(SNAPSHOT "%s", weights->name), F_OK), 0);

    setenv("HF_HUB_OFFLINE", "1", 1);
    TARE_JSON("plan", "hf:acme/tiny");
    check_failure(TARE("run", "hf:acme/tiny"), 1, "HF_HUB_OFFLINE");
    unsetenv("HF_HUB_OFFLINE");
    check_gives("hf:acme/tiny", path);
}

Test(hub, a_plan_downloads_only_the_header_of_safetensors) {
    check_headers_suffice(add_folder("model.safetensors"), FIXTURE("llama"));
}

Test(hub, a_plan_downloads_only_the_header_of_gguf) {
    check_headers_suffice(mock_hub_add(&hub, "a.gguf", GGUF), GGUF);
}

/* From a member's local header in a zip archive to its data. */
static int data_offset(const char *header) {
    const uint8_t *bytes = (const uint8_t *)header;
    return 30 + bytes[26] + 256 * bytes[27] + bytes[28] + 256 * bytes[29];
}

Test(hub, a_plan_finds_pytorch_tensors_in_a_few_requests) {
    add_settings(FORM("pytorch"));
    struct mock_file *weights =
        mock_hub_add(&hub, "pytorch_model.bin", FORM("pytorch/pytorch_model.bin"));
    TARE_JSON("plan", "hf:acme/tiny");
    cr_expect_lt(hub.requests, 12);
    const char *sparse = file_read(CACHED "tare/" MOCK_COMMIT "/pytorch_model.bin", NULL);
    int members = 0;
    for (size_t at = 0; at + 30 < weights->bytes; at++)
        if (memcmp(weights->data + at, "PK\3\4", 4) == 0) {
            cr_expect_eq(data_offset(sparse + at), data_offset(weights->data + at));
            members++;
        }
    cr_expect_gt(members, 20);
    file_copy(FORM("pytorch/config.json"), "local/config.json");
    file_copy(FORM("pytorch/pytorch_model.bin"), "local/pytorch_model.bin");
    file_copy(FIXTURE("mistral/tokenizer.json"), "local/tokenizer.json");
    check_headers_suffice(weights, "local");
}

Test(hub, a_plan_works_without_ranges) {
    hub.ignores_ranges = true;
    check_headers_suffice(mock_hub_add(&hub, "a.gguf", GGUF), GGUF);
}

Test(hub, a_broken_transfer_goes_on_at_once) {
    struct mock_file *file = mock_hub_add(&hub, "a.gguf", GGUF);
    hub.cut_bytes = 30000;
    check_gives("hf:acme/tiny", GGUF);
    cr_expect_eq(file->sent_bytes, file->bytes);
}

Test(hub, a_failed_download_is_resumed_by_the_next) {
    struct mock_file *file = mock_hub_add(&hub, "a.gguf", GGUF);
    hub.fail_from_bytes = 100000;
    check_failure(TARE("run", "hf:acme/tiny"), 1, "a.gguf: no whole answer");
    cr_expect_neq(access(text_of(CACHED "blobs/%s", file->etag), F_OK), 0);
    hub.fail_from_bytes = 0;
    check_gives("hf:acme/tiny", GGUF);
    cr_expect_eq(file->sent_bytes, file->bytes);
}

Test(hub, resuming_works_without_ranges) {
    struct mock_file *file = mock_hub_add(&hub, "a.gguf", GGUF);
    file_write(text_of(CACHED "blobs/%s.incomplete", file->etag), file->data, 100000);
    hub.ignores_ranges = true;
    check_gives("hf:acme/tiny", GGUF);
}

Test(hub, a_part_that_does_not_say_where_it_begins_is_refused) {
    static const char *const ranges[] = {"bytes */*", "bytes -7/*", "byte2s 100-/*"};
    struct mock_file *file = mock_hub_add(&hub, "a.gguf", GGUF);
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        hub.content_range = ranges[i];
        file_write(text_of(CACHED "blobs/%s.incomplete", file->etag), file->data, 100);
        check_failure(TARE("run", "hf:acme/tiny"), 1, "wrong range");
    }
}

Test(hub, a_file_of_the_wrong_size_is_not_kept) {
    struct mock_file *file = mock_hub_add(&hub, "a.gguf", GGUF);
    for (int difference = -1; difference <= 1; difference += 2) {
        file->announced_bytes = file->bytes + difference;
        check_failure(TARE("run", "hf:acme/tiny"), 1, "announced");
    }
    cr_expect_eq(rmdir(CACHED "blobs"), 0);
}

Test(hub, two_processes_share_one_download) {
    struct mock_file *file = mock_hub_add(&hub, "a.gguf", GGUF);
    const char *path = text_of("hf/hub/.locks/models--acme--tiny/%s.lock", file->etag);
    int lock = open(file_write(path, "", 0), O_RDONLY | O_CLOEXEC);
    cr_assert_eq(flock(lock, LOCK_EX), 0);
    struct child children[2];
    for (int i = 0; i < 2; i++) {
        children[i] = child_start((struct launch){.words = WORDS(SCORE("hf:acme/tiny"), "--json")});
        while (!*file_read(children[i].messages_path, NULL))
            usleep(5000);
    }
    cr_expect_eq(file->sent_bytes, 0);
    close(lock);
    for (int i = 0; i < 2; i++)
        check_same_model(child_finish(children[i]), GGUF);
    cr_expect_eq(file->sent_bytes, file->bytes);
}

Test(hub, the_token_opens_a_gate_and_stays_behind_at_a_redirect) {
    const char *endpoint = text_of("%s", getenv("HF_ENDPOINT"));
    mock_hub_start(&storage);
    setenv("HF_ENDPOINT", endpoint, 1);
    mock_hub_add(&hub, "a.gguf", GGUF);
    struct mock_file *stored = mock_hub_add(&storage, "a.gguf", GGUF);
    hub.storage = &storage;
    hub.token = "right";

    check_failure(TARE("run", "hf:acme/tiny"), 1, "gated");
    file_write("hf/token", "right\r\n", 7);
    setenv("HF_TOKEN", "wrong", 1);
    check_failure(TARE("run", "hf:acme/tiny"), 1, "check that your token");
    unsetenv("HF_TOKEN");
    check_gives("hf:acme/tiny", GGUF);
    cr_expect(stored->sent_bytes == stored->bytes && storage.requests_with_token == 0);
}

Test(hub, what_cannot_be_had_is_explained) {
    check_failure(TARE("run", "hf:acme/absent", "--json"), 1, "not found");
    mock_hub_add(&hub, "tf_model.h5", GGUF);
    check_failure(TARE("run", "hf:acme/tiny"), 1, "neither a GGUF file nor");
    cr_expect_neq(access("hf", F_OK), 0);
    int requests = hub.requests;
    setenv("HF_HUB_OFFLINE", "true", 1);
    check_failure(TARE("run", "hf:acme/tiny"), 1, "HF_HUB_OFFLINE");
    cr_expect_eq(hub.requests, requests);
}

Test(hub, no_name_leaves_the_cache) {
    check_failure(TARE("run", "hf:acme/tiny/../a.gguf"), 2, "not of the form");
    check_failure(TARE("run", "hf:../tiny"), 2, "not of the form");
    struct mock_file *file = mock_hub_add(&hub, "../../../../../a.gguf", GGUF);
    check_failure(TARE("run", "hf:acme/tiny"), 1, "would leave the cache");
    file->name = "a.gguf";
    file->etag = "../../../../a.gguf";
    check_failure(TARE("run", "hf:acme/tiny"), 1, "no usable ETag");
    hub.commit = "../../../..";
    check_failure(TARE("run", "hf:acme/tiny"), 1, "list of files");
    hub.commit = MOCK_COMMIT;
    add_index(add_folder("../../../../../a.gguf")->name);
    check_failure(TARE("run", "hf:acme/tiny"), 1, "would leave the cache");
    cr_expect_neq(access("a.gguf", F_OK), 0);
}

static void check_refused_early(const char *words) {
    struct outcome outcome = fetch_voice(NULL);
    cr_expect(outcome.status == TARE_ERROR_FORMAT && strstr(outcome.output, words), "%s",
              outcome.output);
}

static char *repeated(const char *text, size_t count) {
    char *whole = calloc(strlen(text) * count + 1, 1);
    for (char *end = whole; count--;)
        end = stpcpy(end, text);
    return whole;
}

Test(hub, a_model_past_a_limit_is_refused_before_its_weights_come) {
    struct mock_file *weights = mock_hub_add(&hub, "a-00001-of-01025.gguf", GGUF);
    check_refused_early("more files than the limit of 1024");
    weights->name = text_of("%01020d.gguf", 0);
    check_refused_early("longer than the limit of 1024 bytes");

    /* The mock does not escape names, so one can stand for many. */
    char *many = repeated("\"},{\"rfilename\":\"", 1 << 17);
    weights->name = many;
    check_refused_early("lists more files than the limit of 131072");
    free(many);
    weights->name = many = repeated("0123456789abcdef", 1 << 20);
    check_refused_early("a list of files over the limit of 16.0 MiB");

    weights->name = "0";
    add_folder("pytorch_model.bin");
    struct mock_file *index = add_text("model.safetensors.index.json", many);
    index->bytes = ++index->announced_bytes;
    free(many);
    check_refused_early("index.json is larger than the limit of 16.0 MiB");
    cr_assert_eq(rename("hf", "first"), 0);
    index->announced_bytes = (256 << 20) + 1;
    check_refused_early("larger than the limit of 256.0 MiB for settings");
    cr_expect_eq(weights->sent_bytes, 0);
}

Test(hub, a_plan_passes_over_nested_arrays_in_a_header) {
    size_t bytes;
    const char *original = file_read(GGUF, &bytes);
    /* A multiple of the alignment, and longer than the first request. */
    enum { START_BYTES = 24, ADDED_BYTES = 8192 };
    put_header(3, ((const uint64_t *)original)[1], ((const uint64_t *)original)[2] + 1);
    put_array("nested", ARRAY, 1);
    put(U8, 4);
    put(START_BYTES + ADDED_BYTES - gguf.bytes - 8, 8);
    char *nested = calloc(bytes + ADDED_BYTES, 1);
    memcpy(nested + ADDED_BYTES, original, bytes);
    memcpy(nested, gguf.data, gguf.bytes);
    const char *path = file_write("nested.gguf", nested, bytes + ADDED_BYTES);
    free(nested);
    check_headers_suffice(mock_hub_add(&hub, "a.gguf", path), GGUF);
}

Test(hub, an_installation_can_be_moved) {
    struct outcome installed =
        SPAWN(WORDS("--install", TARE_BUILD_DIR, "--prefix", "first"), .program = CMAKE_COMMAND);
    cr_assert_eq(installed.status, 0, "%s", installed.messages);
    cr_assert_eq(rename("first", "déjà installé"), 0);
    cr_assert_eq(symlink("déjà installé/" TARE_BINDIR "/tare", "link"), 0);
    const char *devices = SPAWN(WORDS("devices"), .program = "link").output;
    cr_expect(strstr(devices, "déjà installé") && !strstr(devices, TARE_BUILD_DIR), "%s", devices);
    mock_hub_add(&hub, "a.gguf", GGUF);
    check_same_model(SPAWN(WORDS(SCORE("hf:acme/tiny"), "--json"), .program = "link"), GGUF);
}
