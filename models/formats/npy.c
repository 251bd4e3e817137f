/* After a mark, a version and a length, the header is a Python literal:
 *
 *     {'descr': '<i8', 'fortran_order': False, 'shape': (2, 520), } */
#include "models/formats/npy.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_HEADER_BYTES = 1024, MARK_BYTES = 6 };

/* The text after a key and its colon; empty if the key is absent. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found)
        return "";
    found += strlen(key);
    return found + strspn(found, "'\": ");
}

static bool read_type(struct npy *npy, const char *text) {
    if (strnlen(text, 4) < 4 || !strchr("<>|", text[0]) || !strchr("iu", text[1]) ||
        !strchr("1248", text[2]) || !strchr("'\"", text[3]))
        return false;
    npy->is_big_endian = text[0] == '>';
    npy->is_signed = text[1] == 'i';
    npy->item_bytes = (uint32_t)(text[2] - '0');
    return true;
}

static bool read_shape(struct npy *npy, const char *text) {
    uint32_t rank = 0;
    if (*text++ != '(')
        return false;
    for (npy->columns = 1; rank < 2 && *text >= '0' && *text <= '9'; rank++) {
        char *end;
        npy->rows = npy->columns;
        npy->columns = strtoull(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    return rank > 0 && *text == ')';
}

static void parse_header(struct npy *npy, const char *header, struct reader *reader) {
    const char *type = value_of(header, "descr");
    if (!read_type(npy, type))
        reader_fail(reader, TARE_ERROR_FORMAT, "holds values of the type '%.*s', not integers",
                    (int)min_u64(strcspn(type, "'\""), 16), type);
    if (!read_shape(npy, value_of(header, "shape")))
        reader_fail(reader, TARE_ERROR_FORMAT, "is not an array with one or two axes");
    npy->is_column_major = *value_of(header, "fortran_order") == 'T';
}

struct npy npy_read_header(struct extraction *extraction) {
    struct reader *reader = &extraction->reader;
    if (extraction->member.bytes > MAX_FILE_BYTES)
        reader_fail(reader, TARE_ERROR_FORMAT, "is larger than the limit of %s for an array",
                    size_text(MAX_FILE_BYTES).text);
    char start[MARK_BYTES + 2], header[MAX_HEADER_BYTES + 1] = {0};
    uint32_t length = 0;
    extraction_read(extraction, start, sizeof start);
    extraction_read(extraction, &length, start[MARK_BYTES] == 1 ? 2 : 4);
    if (memcmp(start, "\x93NUMPY", MARK_BYTES) != 0 || length > MAX_HEADER_BYTES)
        reader_fail(reader, TARE_ERROR_FORMAT, "is not a NumPy array of integers");
    else
        extraction_read(extraction, header, length);
    struct npy npy = {0};
    parse_header(&npy, header, reader);
    uint64_t bytes =
        saturating_multiply(saturating_multiply(npy.rows, npy.columns), npy.item_bytes);
    extraction_expect(extraction, bytes);
    return npy;
}

static int32_t read_value(const struct npy *npy, struct extraction *extraction, int32_t limit) {
    uint32_t spare_bits = 64 - 8 * npy->item_bytes;
    uint64_t value = 0;
    extraction_read(extraction, &value, npy->item_bytes);
    if (npy->is_big_endian)
        value = __builtin_bswap64(value) >> spare_bits;
    if (npy->is_signed)
        value = (uint64_t)((int64_t)(value << spare_bits) >> spare_bits);
    if (value >= (uint64_t)limit)
        reader_fail(&extraction->reader, TARE_ERROR_FORMAT,
                    "holds the value %" PRId64 ", but must have values from 0 to %" PRId32,
                    (int64_t)value, limit - 1);
    return (int32_t)value;
}

void npy_read_last(const struct npy *npy, struct extraction *extraction, uint32_t count,
                   int32_t limit, int32_t *values) {
    if (extraction->reader.status)
        return;
    uint64_t skipped_bytes = (npy->columns - count) * npy->item_bytes;
    if (npy->is_column_major) {
        extraction_read(extraction, NULL, skipped_bytes * npy->rows);
        for (uint64_t i = 0; i < count * npy->rows; i++)
            values[i] = read_value(npy, extraction, limit);
        return;
    }
    for (uint64_t row = 0; row < npy->rows; row++) {
        extraction_read(extraction, NULL, skipped_bytes);
        for (uint64_t column = 0; column < count; column++)
            values[column * npy->rows + row] = read_value(npy, extraction, limit);
    }
}
