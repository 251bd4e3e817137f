/* A sequence in a file. docs/sequences.md describes the format, which later versions must read. */
#include "models/generation/context.h"
#include "models/generation/identity.h"
#include "models/generation/slots.h"
#include "support/numbers.h"
#include "support/replace.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is as memory has it");

static const char MAGIC[8] = "TARESEQ\n";
enum { VERSION = 1 };

struct header {
    char magic[8];
    uint32_t version;
    tare_type cache_type;
    uint32_t token_count;
    uint32_t cached_count;
    uint32_t cache_count;
    uint32_t row_bytes;
    struct identity identity;
};

static uint64_t rows_offset(const struct header *header) {
    return sizeof *header + (uint64_t)header->token_count * sizeof(tare_token);
}

/* With the checksum at the end. */
static uint64_t file_bytes(const struct header *header) {
    uint64_t rows = (uint64_t)header->cached_count * header->cache_count;
    return saturating_add(rows_offset(header) + sizeof(uint64_t),
                          saturating_multiply(rows, header->row_bytes));
}

/* ---- Saving ---- */

struct writer {
    struct replacement file;
    XXH64_state_t checksum;
};

static void put(struct writer *writer, const void *data, uint64_t bytes) {
    XXH64_update(&writer->checksum, data, bytes);
    replacement_write(&writer->file, data, bytes);
}

static tare_status put_rows(struct writer *writer, const tare_sequence *sequence,
                            tare_error *error) {
    const tare_context *context = sequence->context;
    for (uint32_t i = 0; i < context_cache_count(context); i++) {
        for (uint32_t done = 0, step; !writer->file.cause && done < sequence->computed;
             done += step) {
            step = min_u64(context->row_count, sequence->computed - done);
            tare_status status =
                tare_session_read_state(context->session, context_cache(context, i),
                                        sequence->first_slot + done, step, context->rows, error);
            if (status)
                return status;
            put(writer, context->rows, step * context->row_bytes);
        }
    }
    return TARE_OK;
}

/* A slip of the hand must not put a sequence in the place of the model, or of anything else. */
static tare_status check_replaceable(tare_runtime *runtime, const char *path, tare_error *error) {
    tare_source *source;
    tare_error cause;
    tare_status status = tare_source_open(runtime, path, &source, &cause);
    if (status)
        return status == TARE_ERROR_FILE ? TARE_OK : fail(error, status, "%s", cause.message);
    char magic[sizeof MAGIC];
    uint64_t bytes = min_u64(tare_source_bytes(source), sizeof magic);
    status = tare_source_read(source, 0, magic, bytes, error);
    tare_source_release(source);
    if (!status && memcmp(magic, MAGIC, bytes) != 0)
        return fail(error, TARE_ERROR_FILE,
                    "cannot save to %s: it exists, and is not a saved sequence", path);
    return status;
}

tare_status tare_sequence_save(tare_sequence *sequence, const char *path, tare_error *error) {
    if (!sequence || !path)
        return fail_null(error, __func__);
    struct header header = {.version = VERSION,
                            .cache_type = sequence->model->info.cache_type,
                            .token_count = sequence->length,
                            .cached_count = sequence->computed,
                            .cache_count = context_cache_count(sequence->context),
                            .row_bytes = (uint32_t)sequence->context->row_bytes};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    tare_status status = identity_of(sequence->model, &header.identity, error);
    if (status || (status = check_replaceable(sequence->model->runtime, path, error)))
        return status;
    struct writer writer;
    XXH64_reset(&writer.checksum, 0);
    replacement_begin(&writer.file, path, file_bytes(&header));
    put(&writer, &header, sizeof header);
    put(&writer, sequence->tokens, sequence->length * sizeof(tare_token));
    if ((status = put_rows(&writer, sequence, error))) {
        replacement_abandon(&writer.file);
        return status;
    }
    uint64_t checksum = XXH64_digest(&writer.checksum);
    replacement_write(&writer.file, &checksum, sizeof checksum);
    if (replacement_finish(&writer.file, REPLACE_DURABLY))
        return TARE_OK;
    char reason[128];
    return fail(error, TARE_ERROR_FILE, "cannot save to %s: %s", path,
                strerror_r(writer.file.cause, reason, sizeof reason));
}

/* ---- Restoring ---- */

static tare_status read_header(const tare_source *source, struct header *header,
                               tare_error *error) {
    uint64_t bytes = tare_source_bytes(source);
    *header = (struct header){0};
    tare_status status = tare_source_read(source, 0, header, min_u64(bytes, sizeof *header), error);
    if (status)
        return status;
    if (memcmp(header->magic, MAGIC, sizeof MAGIC) != 0)
        return fail(error, TARE_ERROR_FORMAT, "it is not a saved sequence");
    if (header->version > VERSION)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "it has format version %u, and this tare reads up to %d", header->version,
                    VERSION);
    if (bytes != file_bytes(header))
        return fail(error, TARE_ERROR_FORMAT,
                    "it is damaged: it has %" PRIu64 " bytes, and its header calls for %" PRIu64,
                    bytes, file_bytes(header));
    if (header->version == 0 || header->cached_count > header->token_count)
        return fail(error, TARE_ERROR_FORMAT, "it is damaged: its header is impossible");
    return TARE_OK;
}

static tare_status check_sum(const tare_context *context, const tare_source *source,
                             tare_error *error) {
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    uint64_t stored, end = tare_source_bytes(source) - sizeof stored;
    tare_status status = tare_source_read(source, end, &stored, sizeof stored, error);
    for (uint64_t done = 0, step; !status && done < end; done += step) {
        step = min_u64(context->row_count * context->row_bytes, end - done);
        if (!(status = tare_source_read(source, done, context->rows, step, error)))
            XXH64_update(&state, context->rows, step);
    }
    if (!status && XXH64_digest(&state) != stored)
        return fail(error, TARE_ERROR_FORMAT, "it is damaged: its checksum is wrong");
    return status;
}

static tare_status get_rows(tare_sequence *sequence, const tare_source *source,
                            const struct header *header, tare_error *error) {
    const tare_context *context = sequence->context;
    /* Rows of another type are computed again from the tokens, when they are needed. */
    if (header->cache_type != sequence->model->info.cache_type)
        return TARE_OK;
    tare_status status = slots_reserve(sequence, error);
    uint64_t offset = rows_offset(header);
    for (uint32_t i = 0; i < header->cache_count; i++) {
        for (uint32_t done = 0, step; !status && done < header->cached_count; done += step) {
            step = min_u64(context->row_count, header->cached_count - done);
            status =
                tare_source_read(source, offset, context->rows, step * context->row_bytes, error);
            offset += step * context->row_bytes;
            if (!status)
                status = tare_session_write_state(context->session, context_cache(context, i),
                                                  sequence->first_slot + done, step, context->rows,
                                                  error);
        }
    }
    if (!status)
        sequence->computed = header->cached_count;
    return status;
}

static bool has_same_layers(const tare_sequence *sequence, const struct header *header) {
    const tare_context *context = sequence->context;
    if (header->cache_count != context_cache_count(context))
        return false;
    /* No type of cache takes less than a byte for a value, or more than a float. */
    return header->cache_type == sequence->model->info.cache_type
               ? header->row_bytes == context->row_bytes
               : header->row_bytes <= sizeof(float) * context->row_bytes;
}

static tare_status check_model(const tare_sequence *sequence, const struct header *header,
                               tare_error *error) {
    struct identity own;
    tare_status status = identity_of(sequence->model, &own, error);
    if (status)
        return status;
    const char *difference = identity_difference(&own, &header->identity);
    if (!difference && !has_same_layers(sequence, header))
        difference = "layers";
    if (difference)
        return fail(error, TARE_ERROR_FORMAT, "it was saved from a model with other %s than %s",
                    difference, checkpoint_path(sequence->model->checkpoint));
    return TARE_OK;
}

static tare_status restore(tare_sequence *sequence, const tare_source *source, tare_error *error) {
    struct header header;
    tare_status status = read_header(source, &header, error);
    if (status)
        return status;
    /* Damage is the first thing to report, but a file of any size is not read just to refuse it. */
    bool has_room = header.token_count <= sequence_capacity(sequence);
    if (has_room && has_same_layers(sequence, &header))
        status = check_sum(sequence->context, source, error);
    if (status || (status = check_model(sequence, &header, error)))
        return status;
    if (!has_room)
        return fail(error, TARE_ERROR_CONTEXT, "it has %u tokens, but there is room for %u",
                    header.token_count, sequence_capacity(sequence));
    tare_token *tokens = memory_allocate(tare_runtime_allocator(sequence->model->runtime),
                                         header.token_count, sizeof *tokens);
    if (!tokens)
        return fail_memory(error, "reading its tokens");
    status =
        tare_source_read(source, sizeof header, tokens, header.token_count * sizeof *tokens, error);
    if (!status &&
        !(status = sequence_check_tokens(sequence, tokens, header.token_count, 0, error))) {
        tare_sequence_rewind(sequence, 0, NULL);
        sequence_append(sequence, tokens, header.token_count);
        status = get_rows(sequence, source, &header, error);
    }
    memory_free(tokens);
    return status;
}

tare_status tare_sequence_restore(tare_sequence *sequence, const char *path, tare_error *error) {
    if (!sequence || !path)
        return fail_null(error, __func__);
    tare_source *source;
    tare_status status = tare_source_open(sequence->model->runtime, path, &source, error);
    if (!status && (status = restore(sequence, source, error)))
        error_prefix(error, "cannot restore %s", path);
    tare_source_release(source);
    return status;
}
