#include "tests/cli/mock_hub.h"

#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static const char LISTING[] = "/api/models/acme/tiny/revision/main";
static const char FILES[] = "/acme/tiny/resolve/" MOCK_COMMIT "/";

static void begin_answer(int connection, int code) {
    dprintf(connection, "HTTP/1.1 %d Mock\r\nConnection: close\r\n", code);
}

static void refuse(int connection, int code, const char *reason) {
    begin_answer(connection, code);
    dprintf(connection, "X-Error-Code: %s\r\nContent-Length: 0\r\n\r\n", reason);
}

static void list(const struct mock_hub *hub, int connection) {
    begin_answer(connection, 200);
    dprintf(connection, "\r\n{\"sha\": \"%s\", \"siblings\": [", hub->commit);
    for (int i = 0; i < hub->file_count; i++)
        dprintf(connection, "%s{\"rfilename\": \"%s\"}", i ? ", " : "", hub->files[i].name);
    dprintf(connection, "]}");
}

static void send_file(struct mock_hub *hub, struct mock_file *file, const char *request,
                      int connection) {
    size_t first = 0, end = file->bytes;
    char *range = hub->ignores_ranges ? NULL : strstr(request, "Range: bytes=");
    if (range) {
        first = strtoull(strchr(range, '=') + 1, &range, 10);
        end = min_u64(strtoull(range + 1, NULL, 10) + 1, end);
    }
    begin_answer(connection, range ? 206 : 200);
    if (range && hub->content_range)
        dprintf(connection, "Content-Range: %s\r\n", hub->content_range);
    else if (range)
        dprintf(connection, "Content-Range: bytes %zu-%zu/%zu\r\n", first, end - 1, file->bytes);
    bool is_head = request[0] == 'H';
    dprintf(connection, "ETag: \"%s\"\r\nContent-Length: %zu\r\n\r\n", file->etag,
            is_head ? file->announced_bytes : end - first);
    if (hub->cut_bytes)
        end = min_u64(end, first + hub->cut_bytes);
    if (hub->fail_from_bytes)
        end = min_u64(end, hub->fail_from_bytes);
    if (is_head || first >= end)
        return;
    file->sent_bytes += end - first;
    send(connection, file->data + first, end - first, 0);
}

/* The only escape that the tests' names need is that of the space. */
static struct mock_file *find_file(struct mock_hub *hub, const char *path) {
    for (int i = 0; i < hub->file_count && strstr(path, FILES) == path; i++) {
        const char *name = hub->files[i].name, *asked = path + strlen(FILES);
        for (; *name && (*name == ' ' ? strstr(asked, "%20") == asked : *asked == *name); name++)
            asked += *name == ' ' ? 3 : 1;
        if (!*name && !*asked)
            return &hub->files[i];
    }
    return NULL;
}

static void answer(struct mock_hub *hub, const char *request, int connection) {
    char path[1024] = "", token[256] = "";
    sscanf(request, "%*s %1023s", path);
    const char *authorization = strstr(request, "Authorization:");
    if (authorization)
        sscanf(authorization, "Authorization: Bearer %255s", token);
    hub->requests++;
    hub->requests_with_token += authorization != NULL;

    struct mock_file *file = find_file(hub, path);
    if (strcmp(path, LISTING) == 0) {
        list(hub, connection);
    } else if (!file) {
        refuse(connection, 401, "RepoNotFound");
    } else if (hub->token && strcmp(token, hub->token) != 0) {
        refuse(connection, authorization ? 403 : 401, "GatedRepo");
    } else if (hub->storage) {
        begin_answer(connection, 302);
        dprintf(connection,
                "Location: http://127.0.0.1:%d%s\r\nX-Linked-Etag: \"%s\"\r\n"
                "X-Linked-Size: %zu\r\nContent-Length: 0\r\n\r\n",
                hub->storage->port, path, file->etag, file->bytes);
    } else {
        send_file(hub, file, request, connection);
    }
}

static void *serve(void *context) {
    struct mock_hub *hub = context;
    for (int connection; (connection = accept4(hub->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        char request[4096] = "";
        size_t bytes = 0;
        for (ssize_t got = 1; got > 0 && !strstr(request, "\r\n\r\n"); bytes += got)
            got = read(connection, request + bytes, sizeof request - 1 - bytes);
        answer(hub, request, connection);
        close(connection);
    }
    return NULL;
}

void mock_hub_start(struct mock_hub *hub) {
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t bytes = sizeof address;
    hub->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(hub->listener, (struct sockaddr *)&address, bytes) == 0 &&
              listen(hub->listener, 16) == 0 &&
              getsockname(hub->listener, (struct sockaddr *)&address, &bytes) == 0);
    hub->port = ntohs(address.sin_port);
    hub->commit = MOCK_COMMIT;
    cr_assert_eq(pthread_create(&hub->thread, NULL, serve, hub), 0);
    setenv("HF_ENDPOINT", text_of("http://127.0.0.1:%d/", hub->port), 1);
    setenv("no_proxy", "*", 1);
    unsetenv("HF_HUB_OFFLINE");
}

struct mock_file *mock_hub_add(struct mock_hub *hub, const char *name, const char *path) {
    cr_assert_lt(hub->file_count, (int)COUNT_OF(hub->files));
    struct mock_file *file = &hub->files[hub->file_count++];
    file->name = name;
    file->etag = text_of("etag%d", hub->file_count);
    file->data = file_read(path, &file->bytes);
    file->announced_bytes = file->bytes;
    return file;
}

void mock_hub_stop(struct mock_hub *hub) {
    if (!hub->port)
        return;
    shutdown(hub->listener, SHUT_RDWR);
    pthread_join(hub->thread, NULL);
    close(hub->listener);
}
