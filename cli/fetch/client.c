#include "cli/fetch/client.h"

#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CONNECT_SECONDS = 20,
    STALL_SECONDS = 120,
    MAX_REDIRECTS = 10,
    MAX_IDLE_ATTEMPTS = 3 /* in a row that bring no new byte */
};

/* The hub describes a file on its redirect, in the "linked" headers, or else on the file itself. */
enum header { ETAG, LENGTH, RANGE, ERROR_CODE, LINKED_ETAG, LINKED_SIZE, HEADER_COUNT };
static const char *const HEADER_NAMES[HEADER_COUNT] = {
    "ETag:",         "Content-Length:", "Content-Range:",
    "X-Error-Code:", "X-Linked-Etag:",  "X-Linked-Size:"};

struct response {
    long code;
    char headers[HEADER_COUNT][NAME_MAX];
    CURLcode result;
    char reason[CURL_ERROR_SIZE];
};

static size_t take_header(char *line, size_t one, size_t bytes, void *context) {
    struct response *response = context;
    char text[2 * NAME_MAX];
    snprintf(text, sizeof text, "%.*s", (int)min_u64(one * bytes, sizeof text), line);
    text[strcspn(text, "\r\n")] = '\0';
    if (strncmp(text, "HTTP/", 5) == 0) {
        response->code = strtol(text + strcspn(text, " "), NULL, 10);
        memset(response->headers, 0, LINKED_ETAG * sizeof response->headers[0]);
    }
    for (int i = 0; i < HEADER_COUNT; i++) {
        size_t length = strlen(HEADER_NAMES[i]);
        if (strncasecmp(text, HEADER_NAMES[i], length) == 0)
            snprintf(response->headers[i], NAME_MAX, "%.*s", NAME_MAX - 1,
                     text + length + strspn(text + length, " \t"));
    }
    return bytes;
}

/* Without `take_body`, asks only for the headers. */
static void request(struct client *client, const char *url, const char *range,
                    curl_write_callback take_body, void *context, struct response *response) {
    CURL *curl = client->curl;
    *response = (struct response){0};
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, take_body ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_RANGE, range);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, context);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, response);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, response->reason);
    response->result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
}

static bool is_success(const struct response *response) {
    return response->code == 200 || response->code == 206;
}

static tare_status explain(const struct client *client, const struct response *response,
                           tare_error *error) {
    const char *endpoint = client->endpoint.text;
    const char *advice = client->token[0] ? "check that your token (HF_TOKEN) gives access to it"
                                          : "set HF_TOKEN to a token that gives access to it";
    if (strcmp(response->headers[ERROR_CODE], "GatedRepo") == 0)
        return fail(error, TARE_ERROR_FILE,
                    "the repository is gated: accept its terms at %s/%s, and %s", endpoint,
                    client->repository->id, advice);
    if (response->code == 401 || response->code == 403 || response->code == 404)
        return fail(error, TARE_ERROR_FILE,
                    "it was not found at %s, or is private (HTTP %ld): check the name, or %s",
                    endpoint, response->code, advice);
    if (response->code >= 400 || (response->result == CURLE_OK && !is_success(response)))
        return fail(error, TARE_ERROR_FILE, "%s answered with HTTP %ld", endpoint, response->code);
    return fail(error, TARE_ERROR_FILE, "no whole answer from %s: %s", endpoint,
                response->reason[0] ? response->reason : "it ended early");
}

static void find_token(struct client *client) {
    const char *token = setting("HF_TOKEN"), *path = setting("HF_TOKEN_PATH");
    if (token)
        snprintf(client->token, sizeof client->token, "%.*s", (int)strcspn(token, " \t\r\n"),
                 token);
    else
        read_word(path ? path : path_format("%s/token", client->repository->home.text).text,
                  client->token, sizeof client->token);
}

tare_status client_open(struct client *client, struct repository *repository, tare_error *error) {
    const char *endpoint = setting("HF_ENDPOINT");
    *client = (struct client){
        .curl = curl_easy_init(),
        .repository = repository,
        .step_bytes = 4 << 10,
        .endpoint = path_format("%s", endpoint ? endpoint : "https://huggingface.co"),
    };
    if (!client->curl)
        return fail_memory(error, "starting libcurl");
    while (has_suffix(client->endpoint.text, "/"))
        *strrchr(client->endpoint.text, '/') = '\0';

    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tare/" TARE_VERSION);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)CURL_MAX_READ_SIZE);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    if (setting("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, setting("SSL_CERT_FILE"));
    find_token(client);
    if (client->token[0]) {
        /* libcurl withholds credentials once a redirect changes the host, port or scheme. */
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, client->token);
    }
    return TARE_OK;
}

void client_close(struct client *client) {
    curl_easy_cleanup(client->curl);
}

static size_t take_listing(char *data, size_t one, size_t bytes, void *stream) {
    return ftell(stream) > MAX_HUB_JSON_BYTES ? 0 : fwrite(data, one, bytes, stream);
}

static tare_status read_listing(struct client *client, const char *body, size_t bytes,
                                json_t **names, tare_error *error) {
    tare_status status = listing_parse(body, bytes, client->repository, names, error);
    if (status != TARE_OK)
        error_prefix(error, "%s", client->endpoint.text);
    return status;
}

tare_status client_list(struct client *client, json_t **names, tare_error *error) {
    char *body = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&body, &bytes);
    if (!stream)
        return fail_memory(error, "listing files");
    struct path url = path_format("%s/api/models/%s/revision/main", client->endpoint.text,
                                  client->repository->id);
    struct response response;
    request(client, url.text, NULL, take_listing, stream, &response);
    fclose(stream);
    bool is_answered = response.result == CURLE_OK || bytes > MAX_HUB_JSON_BYTES;
    tare_status status = is_answered && is_success(&response)
                             ? read_listing(client, body, bytes, names, error)
                             : explain(client, &response, error);
    free(body);
    return status;
}

static struct path file_url(struct client *client, const char *name) {
    struct path url = path_format("%s/%s/resolve/%s", client->endpoint.text, client->repository->id,
                                  client->repository->commit);
    for (const char *end = name + strlen(name); name < end; name += strcspn(name, "/") + 1) {
        char *escaped = curl_easy_escape(client->curl, name, (int)strcspn(name, "/"));
        url = path_format("%s/%s", url.text, escaped ? escaped : "");
        curl_free(escaped);
    }
    return url;
}

tare_status client_describe(struct client *client, const char *name, struct remote_file *file,
                            tare_error *error) {
    file->url = file_url(client, name);
    struct response response;
    request(client, file->url.text, NULL, NULL, NULL, &response);
    const char *etag = response.headers[LINKED_ETAG], *size = response.headers[LINKED_SIZE];
    /* Storage behind a redirect may refuse HEAD, which is no matter once the hub has answered. */
    if (!(*etag && *size) && (response.result != CURLE_OK || !is_success(&response)))
        return explain(client, &response, error);
    etag = *etag ? etag : response.headers[ETAG];
    size = *size ? size : response.headers[LENGTH];

    const char *quote = strchr(etag, '"');
    etag = quote ? quote + 1 : etag;
    snprintf(file->etag, sizeof file->etag, "%.*s", (int)strcspn(etag, "\""), etag);
    char *end;
    file->bytes = strtoull(size, &end, 10);
    if (!is_plain_name(file->etag) || end == size || file->bytes > INT64_MAX)
        return fail(error, TARE_ERROR_FORMAT, "%s gave no usable ETag and size",
                    client->endpoint.text);
    return TARE_OK;
}

struct transfer {
    const struct remote_file *file;
    int descriptor;
    struct progress *progress;
    uint64_t next, end; /* the bytes still to write */
    uint64_t position;  /* in the file, of the next byte to arrive */
    struct response response;
    tare_error *error;
    tare_status status; /* of a failure that trying again would not mend */
};

/* A server that ignores ranges sends the file from its start. */
static tare_status begin_body(struct transfer *transfer) {
    const struct response *response = &transfer->response;
    const char *size = response->headers[LENGTH];
    transfer->position = 0;
    if (response->code == 206) {
        const char *range = response->headers[RANGE], *slash = strchr(range, '/');
        char *dash;
        transfer->position = strtoull(range + strcspn(range, "0123456789"), &dash, 10);
        if (*dash != '-' || !slash || transfer->position > transfer->next)
            return fail(transfer->error, TARE_ERROR_FORMAT, "the server sent the wrong range");
        size = slash[1] == '*' ? "" : slash + 1;
    }
    if (*size && strtoull(size, NULL, 10) != transfer->file->bytes)
        return fail(transfer->error, TARE_ERROR_FORMAT,
                    "the server announced %" PRIu64 " bytes, but sends a file of %s",
                    transfer->file->bytes, size);
    return TARE_OK;
}

static tare_status store(struct transfer *transfer, const char *data, uint64_t bytes) {
    uint64_t start = transfer->position;
    transfer->position += bytes;
    if (transfer->position > transfer->file->bytes)
        return fail(transfer->error, TARE_ERROR_FORMAT,
                    "the server announced %" PRIu64 " bytes, but sends more",
                    transfer->file->bytes);
    for (uint64_t end = min_u64(transfer->position, transfer->end); transfer->next < end;) {
        ssize_t written = pwrite(transfer->descriptor, data + (transfer->next - start),
                                 end - transfer->next, (off_t)transfer->next);
        if (written < 0)
            return fail(transfer->error, TARE_ERROR_FILE, "cannot write to the cache: %s",
                        strerror(errno));
        transfer->next += written;
    }
    if (transfer->progress)
        progress_show(transfer->progress, transfer->next, transfer->end);
    return TARE_OK;
}

/* Returning 0 ends the transfer. */
static size_t take_bytes(char *data, size_t one, size_t bytes, void *context) {
    struct transfer *transfer = context;
    if (!is_success(&transfer->response))
        return 0;
    if (transfer->position == UINT64_MAX)
        transfer->status = begin_body(transfer);
    if (transfer->status == TARE_OK)
        transfer->status = store(transfer, data, one * bytes);
    return transfer->status == TARE_OK && transfer->position <= transfer->end ? bytes : 0;
}

tare_status client_read(struct client *client, const struct remote_file *file, uint64_t first,
                        uint64_t end, int descriptor, struct progress *progress,
                        tare_error *error) {
    struct transfer transfer = {file, descriptor, progress, first, end, .error = error};
    for (unsigned idle_attempts = 0; transfer.next < end && transfer.status == TARE_OK;) {
        long code = transfer.response.code;
        if (idle_attempts == MAX_IDLE_ATTEMPTS || (code >= 400 && code < 500 && code != 429))
            return explain(client, &transfer.response, error);
        usleep(idle_attempts * 300000);
        uint64_t before = transfer.next;
        char range[48];
        snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, before, end - 1);
        transfer.position = UINT64_MAX;
        request(client, file->url.text, before || end < file->bytes ? range : NULL, take_bytes,
                &transfer, &transfer.response);
        idle_attempts = transfer.next > before ? 0 : idle_attempts + 1;
    }
    return transfer.status;
}
