/* What reaches tare from its surroundings: the command line, a server's answers, the kernel's files
 * and the Vulkan plugin's own. The first byte chooses the reader; see `run`.
 *
 * This file stands in for libcurl, which is not linked, and serves the kernel's files from memory.
 */
#include "cli/arguments/options.h"
#include "cli/commands/commands.h"
#include "cli/fetch/client.h"
#include "plugins/vulkan/gpu.h"
#include "runtime/devices/machine.h"
#include "support/cache.h"
#include "support/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name), fake_##name __asm__("__wrap_" #name)
WRAP(fopen);
WRAP(open);
WRAP(usleep);

/* ---- The command line, with a zero byte between its words ---- */

static tare_status never_run(struct job *job, tare_error *error) {
    (void)job, (void)error;
    fuzz_stop("parsing runs no command");
}

__attribute__((alias("never_run"))) command_function command_bench, command_calibrate, command_chat,
    command_check, command_devices, command_embed, command_plan, command_run, command_score,
    command_speak, command_tokenize;

static void check_ranges(const struct arguments *arguments) {
    for (const struct option_row *row = options; row < options + option_count; row++) {
        const void *field = (const char *)arguments + row->field;
        if (row->kind == KIND_COUNT || row->kind == KIND_CONTEXT) {
            uint64_t count = *(const uint64_t *)field;
            FUZZ_REQUIRE((count >= (uint64_t)row->min && count <= (uint64_t)row->max) ||
                         (!row->preset && (!count || count == NOT_GIVEN)) ||
                         (row->kind == KIND_CONTEXT && count == TARE_CONTEXT_MAX));
        } else if (row->kind == KIND_REAL) {
            float real = *(const float *)field;
            FUZZ_REQUIRE((real >= (float)row->min && real <= (float)row->max) ||
                         (!row->preset && real == -1));
        } else if (row->kind == KIND_STRINGS) {
            const struct strings *strings = field;
            FUZZ_REQUIRE(strings->count <= MAX_REPEATS && !strings->items[strings->count]);
        }
    }
    for (uint32_t i = 0; i < arguments->budgets.count; i++) {
        const tare_budget *budget = &arguments->budgets.items[i];
        FUZZ_REQUIRE(budget->bytes && budget->bytes <= INT64_MAX && *budget->pool &&
                     strlen(budget->pool) < MAX_NAME_BYTES);
    }
    for (const tare_pin *pin = arguments->pins.items; pin->pattern; pin++)
        FUZZ_REQUIRE(*pin->pattern && strlen(pin->pattern) < MAX_PATTERN_BYTES && *pin->device);
}

static void read_command_line(const char *text, size_t bytes) {
    char **words = calloc(bytes + 2, sizeof *words);
    int count = 0;
    words[count++] = strdup("tare");
    for (size_t at = 0; at < bytes; at += strlen(words[count++]) + 1)
        words[count] = strndup(text + at, bytes - at);
    struct arguments arguments;
    optind = 0;
    if (fuzz_ok(arguments_parse(count, words, &arguments, &fuzz_error))) {
        FUZZ_REQUIRE(arguments.command || arguments.help || arguments.version);
        check_ranges(&arguments);
    }
    while (count)
        free(words[--count]);
    free(words);
}

/* What --device, --exclude and TARE_DEVICES come to. */
static void read_device_list(const char *text, size_t bytes) {
    char *list = strndup(text, bytes);
    tare_runtime_options settings = fuzz_runtime_options;
    settings.devices = list;
    tare_runtime *runtime = NULL;
    fuzz_ok(tare_runtime_create(&settings, &runtime, &fuzz_error));
    tare_runtime_release(runtime);
    free(list);
}

/* ---- A server: each file is the header of an answer, and its name is as long as the body ---- */

/* The bytes of a remote file are odd. A body that does not say where it belongs is of even ones. */
enum { WINDOW_BYTES = 64, MISPLACED = 2 };

static struct server {
    const tare_memory_file *next;
    curl_write_callback take_header, take_body;
    void *header_context, *body_context;
} server;

static char byte_at(uint64_t offset) {
    return (char)(2 * offset + 1);
}

CURL *curl_easy_init(void) {
    return (CURL *)&server;
}

void curl_easy_cleanup(CURL *curl) {
    (void)curl;
}

char *curl_easy_escape(CURL *handle, const char *string, int length) {
    (void)handle;
    return strndup(string, length);
}

void curl_free(void *p) {
    free(p);
}

CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...) {
    (void)curl;
    va_list values;
    va_start(values, option);
    if (option == CURLOPT_HEADERFUNCTION)
        server.take_header = va_arg(values, curl_write_callback);
    if (option == CURLOPT_WRITEFUNCTION)
        server.take_body = va_arg(values, curl_write_callback);
    if (option == CURLOPT_HEADERDATA)
        server.header_context = va_arg(values, void *);
    if (option == CURLOPT_WRITEDATA)
        server.body_context = va_arg(values, void *);
    va_end(values);
    return CURLE_OK;
}

/* Where a body begins in the file, or -1 if nothing says. Servers spell the unit in many ways. */
struct position {
    long code;
    int64_t range_first;
};

static void follow_header(const char *line, struct position *position) {
    static const char name[] = "content-range:", DIGITS[] = "0123456789";
    if (strncmp(line, "HTTP/", 5) == 0)
        *position = (struct position){strtol(line + strcspn(line, " \r"), NULL, 10), -1};
    if (strncasecmp(line, name, strlen(name)) != 0)
        return;
    line += strcspn(line, DIGITS);
    bool has_first = *line && line[strspn(line, DIGITS)] == '-';
    position->range_first = has_first ? strtoll(line, NULL, 10) : -1;
}

/* As libcurl does, it gives whole lines, with no zero after them. */
static int64_t send_header(const tare_memory_file *answer) {
    struct position position = {0, -1};
    for (const char *next = answer->data, *end = next + answer->bytes; next < end;) {
        const char *feed = memchr(next, '\n', end - next);
        size_t bytes = (feed ? feed + 1 : end) - next;
        char *line = memcpy(malloc(bytes), next, bytes), *text = strndup(next, bytes);
        FUZZ_REQUIRE(server.take_header(line, 1, bytes, server.header_context) == bytes);
        text[strcspn(text, "\r")] = '\0';
        follow_header(text, &position);
        free(text);
        free(line);
        next += bytes;
    }
    return position.code == 200 ? 0 : position.code == 206 ? position.range_first : -1;
}

CURLcode curl_easy_perform(CURL *curl) {
    (void)curl;
    if (!server.next->name)
        return CURLE_COULDNT_CONNECT;
    const tare_memory_file *answer = server.next++;
    int64_t first = send_header(answer);
    for (size_t sent = 0, total = strlen(answer->name); server.take_body && sent < total;) {
        size_t bytes = min_u64(total - sent, 1 + sent);
        char *part = malloc(bytes);
        for (size_t i = 0; i < bytes; i++, sent++)
            part[i] = (char)(first < 0 ? MISPLACED : byte_at(first + sent));
        size_t taken = server.take_body(part, 1, bytes, server.body_context);
        free(part);
        if (taken != bytes)
            return CURLE_WRITE_ERROR;
    }
    return CURLE_OK;
}

int fake_usleep(useconds_t microseconds) {
    (void)microseconds;
    return 0;
}

/* No byte may be wrong or outside the range, and success leaves none out. */
static void download(struct client *client, const struct remote_file *file, uint64_t first) {
    uint64_t end = min_u64(file->bytes, WINDOW_BYTES);
    int descriptor = memfd_create("download", 0);
    bool is_whole = fuzz_ok(client_read(client, file, first, end, descriptor, NULL, &fuzz_error));
    char written[WINDOW_BYTES + 1] = {0};
    FUZZ_REQUIRE((uint64_t)pread(descriptor, written, sizeof written, 0) <= end);
    for (uint64_t i = 0; i < end; i++)
        FUZZ_REQUIRE(written[i] == (i >= first && (is_whole || written[i]) ? byte_at(i) : 0));
    close(descriptor);
}

/* The first answer has no body, so its name tells how much was downloaded before. */
static void read_answers(const tare_memory_file *answers) {
    static struct repository repository = {.id = "a/b", .commit = "c"};
    struct client client;
    struct remote_file file;
    server.next = answers;
    FUZZ_REQUIRE(!client_open(&client, &repository, &fuzz_error));
    if (fuzz_ok(client_describe(&client, "d", &file, &fuzz_error))) {
        FUZZ_REQUIRE(*file.etag && *file.etag != '.' && !strchr(file.etag, '/') &&
                     file.bytes <= INT64_MAX);
        download(&client, &file, strlen(answers->name));
    }
    client_close(&client);
}

/* ---- The kernel: a file's name is the end of the paths that give it ---- */

/* While set, no path is opened. */
static const tare_memory_file *kernel_files;

static const tare_memory_file *find_kernel_file(const char *path) {
    for (const tare_memory_file *file = kernel_files; file->name; file++)
        if (has_suffix(path, file->name))
            return file;
    return NULL;
}

/* libFuzzer saves a finding with another mode. */
FILE *fake_fopen(const char *path, const char *mode) {
    if (!kernel_files || strcmp(mode, "re") != 0)
        return real_fopen(path, mode);
    const tare_memory_file *file = find_kernel_file(path);
    return file ? fmemopen((void *)file->data, file->bytes, "r") : NULL;
}

int fake_open(const char *path, int flags, ...) {
    va_list more;
    va_start(more, flags);
    mode_t mode = flags & O_CREAT ? va_arg(more, mode_t) : 0;
    va_end(more);
    if (!kernel_files)
        return real_open(path, flags, mode);
    const tare_memory_file *file = find_kernel_file(path);
    int descriptor = file ? memfd_create("kernel", 0) : -1;
    FUZZ_REQUIRE(!file || pwrite(descriptor, file->data, file->bytes, 0) == (ssize_t)file->bytes);
    return descriptor;
}

static void read_kernel_files(const tare_memory_file *files) {
    struct kernel kernel = {.root = ""};
    struct available_memory available;
    char processor[64];
    kernel_files = files;
    machine_available_memory(&kernel, 1 << 20, &available);
    uint32_t core_count = machine_core_count(&kernel);
    machine_processor(processor, sizeof processor);
    process_residence();
    kernel_files = NULL;
    FUZZ_REQUIRE(*available.source && strlen(available.source) < sizeof available.source);
    FUZZ_REQUIRE(core_count >= 1 && core_count <= sysconf(_SC_NPROCESSORS_CONF));
    FUZZ_REQUIRE(strlen(processor) < sizeof processor);
}

/* ---- What the Vulkan plugin remembers, past the checksum. Only a driver reads its pipelines. ----
 */

tare_status gpu_check(struct gpu *gpu, VkResult result, const char *action, tare_error *error) {
    (void)gpu, (void)result, (void)action, (void)error;
    fuzz_stop("pricing calls no driver");
}

/* No file may lower the estimate of the host's memory, unless the device's own is part of that. */
static void read_footprints(const char *data, size_t bytes, VkPhysicalDeviceType type) {
    static struct gpu gpu = {.footprints.lock = PTHREAD_MUTEX_INITIALIZER};
    tare_host host = {.allocator = &fuzz_allocator, .worker_count = 1};
    const tare_device device = {.state = &gpu};
    gpu.host = &host;
    gpu.adapter.properties.deviceType = type;
    gpu.adapter.abilities.is_software = type == VK_PHYSICAL_DEVICE_TYPE_CPU;
    uint64_t key = 1, drivers_bytes = footprint_drivers(&gpu, 0);
    tare_pipeline_set estimated = {.keys = &key, .count = 1}, recalled = estimated;
    footprint_price(&device, &estimated);

    host.cache_folder = fuzz_scratch_folder();
    struct cache_name name = bytes <= sizeof(uint64_t)
                                 ? footprint_file(&gpu, 0, "drivers")
                                 : footprint_file(&gpu, cache_hash(0, &key, sizeof key), "size");
    FUZZ_REQUIRE(cache_write(host.cache_folder, name.text, data, bytes));
    footprint_price(&device, &recalled);
    FUZZ_REQUIRE(footprint_drivers(&gpu, 0) >= drivers_bytes && *recalled.method);
    FUZZ_REQUIRE(recalled.host_bytes >= estimated.host_bytes ||
                 type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
    unlink(path_format("%s/%s", host.cache_folder, name.text).text);
}

/* ---- The frame ---- */

static void set_up(void) {
    /* The client then looks for no token, and a limit on data makes /proc/self/status matter. */
    struct rlimit limit;
    FUZZ_REQUIRE(!setenv("HF_TOKEN", "none", 1) && !setenv("HF_ENDPOINT", "the server", 1));
    FUZZ_REQUIRE(!getrlimit(RLIMIT_DATA, &limit));
    limit.rlim_cur = min_u64(limit.rlim_cur, INT64_MAX);
    FUZZ_REQUIRE(!setrlimit(RLIMIT_DATA, &limit));
}

static void seed_text(const char *text) {
    fuzz_seed(text, strlen(text));
}

/* Spaces part the words. */
static void seed_command_line(struct path line) {
    size_t bytes = strlen(line.text);
    for (char *rest = line.text; strsep(&rest, " ");)
        continue;
    fuzz_seed(line.text, bytes);
}

/* Each option with a command that takes it, and each list with one item too many. */
static void seed_option(const struct option_row *row) {
    const struct command *command = commands;
    while (!command_takes(command, row->group))
        command++;
    struct path line = path_format("a%s%s%s", command->name,
                                   command->takes_model || command->takes_plugin ? " m" : "",
                                   command->needs_text ? " -pa" : "");
    const char *value = row->preset ? row->preset : row->value_name ? "1" : "";
    seed_command_line(path_format("%s --%s %s", line.text, row->name, value));
    if (row->kind != KIND_STRINGS && row->kind != KIND_BUDGET && row->kind != KIND_PIN)
        return;
    for (int i = 0; i <= MAX_REPEATS; i++)
        line = path_format("%s --%s %d=1", line.text, row->name, i);
    seed_command_line(line);
}

static void seed_answers(void) {
    seed_text("h\n==> \nHTTP/1.1 200 OK\r\nETag: W/\"a\"\r\nContent-Length: 8\r\n\r\n"
              "\n==> ....\nHTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n"
              "\n==> ....\nHTTP/1.1 206 Partial Content\r\nContent-Range: bytes 4-7/8\r\n\r\n");
    seed_text("h\n==> ..\nHTTP/2 302\r\nx-linked-etag: \"a\"\r\nx-linked-size: 99\r\nHTTP/2 403\r\n"
              "\n==> ........\nHTTP/2 206\r\ncontent-range: bytes 1-63/*\r\n\r\n"
              "\n==> \nHTTP/2 401\r\nx-error-code: GatedRepo\r\n\r\n");
}

static void seed_kernel_files(void) {
    seed_text("k\n==> meminfo\nMemAvailable:  900 kB\n"
              "\n==> /cgroup\n0::/a/b c\n"
              "\n==> mountinfo\n35 24 0:30 /a /sys/c\\040d rw shared:9 - cgroup2 cgroup2 rw\n"
              "\n==> c/memory.max\nmax\n\n==> high\n5000\n\n==> current\n900\n"
              "\n==> stat\nactive_file 10\ninactive_file 20\n"
              "\n==> cpu.max\n150 100\n\n==> cpuinfo\nmodel name\t: a\n\n==> list\n0-1\n");
    seed_text(
        "k\n==> /cgroup\n0::/\n4:memory:/a\n3:cpu,cpuacct:/a\n"
        "\n==> mountinfo\n3 2 0:2 / /c rw - cgroup c rw,cpu\n4 2 0:3 / /m rw - cgroup c memory\n"
        "\n==> bytes\n9000\n\n==> stat\nhierarchical_memory_limit 70\ntotal_active_file 1\n"
        "\n==> us\n100\n\n==> cpuinfo\nCPU part\t: 0xd0c\n"
        "\n==> status\nName:\ta\nVmHWM:\t  9 kB\nVmRSS:\t  8 kB\nVmData:\t  7 kB\n");
    char deep[2 * PATH_MAX];
    snprintf(deep, sizeof deep,
             "k\n==> mountinfo\n3 2 0:2 / /c rw - cgroup2 c rw\n==> /cgroup\n0::/%0*d",
             PATH_MAX - 8, 0);
    seed_text(deep);
}

static void seed(void) {
    for (int i = 0; i < option_count; i++)
        seed_option(&options[i]);
    seed_command_line(
        path_format("aplan m --budget=a=1.5GiB --pin=b*=c --ctx=max --quantize=Q4_K"));
    seed_command_line(path_format("aembed -f- --pooling=last --device=a --exclude=b -- m"));
    seed_command_line(path_format("abench m --prefill=0 --decode=1"));
    seed_text("dblas, -vulkan0,cpu");
    seed_answers();
    seed_kernel_files();
    fuzz_seed("c\0\0\0\5\0\0\0", 1 + sizeof(uint64_t));
    for (const char *kind = "cis"; *kind; kind++) {
        char input[1 + sizeof(struct footprint)] = {*kind};
        memcpy(input + 1, &(struct footprint){0, 1 << 20, 1 << 30, 3}, sizeof(struct footprint));
        fuzz_seed(input, sizeof input);
    }
}

static void run(const uint8_t *data, size_t bytes) {
    if (!bytes--)
        return;
    const char *rest = (const char *)data + 1;
    tare_memory_file *files = fuzz_split_files(data + 1, bytes);
    switch (*data) {
    case 'a':
        read_command_line(rest, bytes);
        break;
    case 'd':
        read_device_list(rest, bytes);
        break;
    case 'h':
        read_answers(files);
        break;
    case 'k':
        read_kernel_files(files);
        break;
    case 'c':
        read_footprints(rest, bytes, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
        break;
    case 'i':
        read_footprints(rest, bytes, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
        break;
    case 's':
        read_footprints(rest, bytes, VK_PHYSICAL_DEVICE_TYPE_CPU);
        break;
    }
    fuzz_free_files(files);
}

const struct fuzzer fuzzer = {
    .seed = seed, .set_up = set_up, .run = run, .max_input_bytes = 16 << 10, .brief_runs = 20000};
