/* hf: models, from a mock hub; and an installed command, which must find its downloader too. */
#include "tests/cli/mock_hub.h"
#include "tests/cli/spawn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define CACHED "hf/hub/models--acme--tiny/"
#define SNAPSHOT CACHED "snapshots/" MOCK_COMMIT "/"
#define GGUF FIXTURE("llama.gguf")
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

static void add_index(const char *shard) {
    const char *index = text_of("{\"weight_map\": {\"lm_head.weight\": \"%s\", "
                                "\"model.norm.weight\": \"%s\"}}",
                                shard, shard);
    mock_hub_add(&hub, "model.safetensors.index.json", file_write("index", index, strlen(index)));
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
    mock_hub_add(&hub, "pytorch_model.bin", GGUF);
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
