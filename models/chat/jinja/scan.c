#include "models/chat/jinja/scan.h"

#include "support/numbers.h"

#include <utf8proc.h>

struct text scan_prepare(struct work *work, const char *source) {
    struct text given = text_of(source);
    if (text_valid_bytes(given) < given.bytes)
        work_fail(work, TARE_ERROR_FORMAT, "is not UTF-8");
    char *copy = work_allocate(work, given.bytes + 1, 1);
    if (!copy)
        return text_of("");
    size_t bytes = 0;
    for (; *source; source++)
        if (source[0] != '\r' || source[1] != '\n')
            copy[bytes++] = *source == '\r' ? '\n' : *source;
    if (bytes && copy[bytes - 1] == '\n')
        copy[--bytes] = '\0';
    return (struct text){copy, bytes};
}

static void move_to(struct scanner *scanner, size_t offset) {
    for (; scanner->offset < offset; scanner->offset++)
        scanner->line += scanner->line && scanner->source.start[scanner->offset] == '\n';
}

static void take(struct scanner *scanner, enum lexeme lexeme, size_t bytes) {
    scanner->lexeme = lexeme;
    scanner->text = text_part(scanner->source, scanner->offset, scanner->offset + bytes);
    move_to(scanner, scanner->offset + bytes);
}

static bool is_sign(char c) {
    return c == '-' || c == '+';
}

/* Passes over the white space that the end of a tag takes with it. */
static void leave_tag(struct scanner *scanner, char sign, bool is_print) {
    scanner->is_in_tag = false;
    if (sign == '-')
        move_to(scanner, blank_end(scanner->source, scanner->offset));
    else if (sign != '+' && !is_print && scanner->source.start[scanner->offset] == '\n')
        move_to(scanner, scanner->offset + 1);
}

/* ---- Between tags ---- */

static bool is_tag(const char *text) {
    return text[0] == '{' && (text[1] == '{' || text[1] == '%' || text[1] == '#');
}

/* How much of the text before `tag` is kept. */
static size_t kept_bytes(const struct scanner *scanner, struct text text, const char *tag) {
    if (!*tag || tag[2] == '+' || (tag[1] == '{' && tag[2] != '-'))
        return text.bytes;
    size_t tail = blank_tail(text);
    if (tag[2] == '-')
        return tail;
    for (size_t end = text.bytes; end > tail; end--)
        if (text.start[end - 1] == '\n')
            return end;
    bool begins_line = !scanner->offset || text.start[-1] == '\n';
    return !tail && begins_line ? 0 : text.bytes;
}

static void skip_comment(struct scanner *scanner) {
    const char *start = scanner->source.start + scanner->offset;
    const char *inside = start + 2 + is_sign(start[2]);
    const char *end = inside;
    while (*end && (end[0] != '#' || end[1] != '}'))
        end++;
    if (!*end) {
        work_fail(scanner->work, TARE_ERROR_FORMAT, "a comment never ends");
        return;
    }
    move_to(scanner, end + 2 - scanner->source.start);
    leave_tag(scanner, end > inside ? end[-1] : '\0', false);
}

static void scan_outside(struct scanner *scanner) {
    const char *start = scanner->source.start + scanner->offset;
    const char *tag = start;
    while (*tag && !is_tag(tag))
        tag++;
    if (tag > start) {
        size_t kept = kept_bytes(scanner, (struct text){start, tag - start}, tag);
        take(scanner, LEXEME_TEXT, tag - start);
        scanner->text.bytes = kept;
    } else if (tag[1] == '#') {
        take(scanner, LEXEME_TEXT, 0);
        skip_comment(scanner);
    } else {
        take(scanner, LEXEME_SYMBOL, 2);
        scanner->offset += is_sign(tag[2]);
        scanner->is_in_tag = true;
    }
}

/* ---- Inside a tag ---- */

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_in_name(char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static size_t name_bytes(const char *text) {
    size_t bytes = 0;
    while (is_in_name(text[bytes]))
        bytes++;
    return bytes;
}

/* A number after a dot is an index, as in "pairs.0.1". */
static size_t number_bytes(const char *text, bool is_index) {
    size_t bytes = name_bytes(text);
    bool has_fraction = !is_index && text[bytes] == '.' && is_digit(text[bytes + 1]);
    return has_fraction ? bytes + 1 + name_bytes(text + bytes + 1) : bytes;
}

static void scan_quoted(struct scanner *scanner, const char *text) {
    size_t end = 1;
    while (text[end] && text[end] != text[0])
        end += 1 + (text[end] == '\\' && text[end + 1]);
    if (text[end])
        take(scanner, LEXEME_STRING, end + 1);
    else
        work_fail(scanner->work, TARE_ERROR_FORMAT, "a string never ends");
}

static void scan_symbol(struct scanner *scanner, const char *text) {
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "//", "**"};
    size_t bytes = text_next(scanner->source, scanner->offset) - scanner->offset;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (strncmp(text, pairs[i], 2) == 0)
            bytes = 2;
    scanner->open_braces += (*text == '{') - (*text == '}' && scanner->open_braces);
    take(scanner, LEXEME_SYMBOL, bytes);
}

static void scan_inside(struct scanner *scanner) {
    const char *text = scanner->source.start + scanner->offset;
    const char *end = text + is_sign(*text);
    if (!scanner->open_braces && (end[0] == '%' || end[0] == '}') && end[1] == '}') {
        scanner->offset += end - text;
        take(scanner, LEXEME_SYMBOL, 2);
        leave_tag(scanner, *text, *end == '}');
    } else if (is_digit(*text)) {
        take(scanner, LEXEME_NUMBER, number_bytes(text, scanner->offset && text[-1] == '.'));
    } else if (is_in_name(*text)) {
        take(scanner, LEXEME_NAME, name_bytes(text));
    } else if (*text == '"' || *text == '\'') {
        scan_quoted(scanner, text);
    } else {
        scan_symbol(scanner, text);
    }
}

void scan_next(struct scanner *scanner) {
    if (scanner->is_in_tag)
        move_to(scanner, blank_end(scanner->source, scanner->offset));
    scanner->work->line = scanner->line;
    if (scanner->work->status || scanner->offset == scanner->source.bytes)
        take(scanner, LEXEME_END, 0);
    else if (scanner->is_in_tag)
        scan_inside(scanner);
    else
        scan_outside(scanner);
    if (scanner->work->status)
        take(scanner, LEXEME_END, 0);
}

/* ---- Strings, which have Python's escapes ---- */

static int digit_value(char c) {
    return is_digit(c)                              ? c - '0'
           : (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10
                                                    : 16;
}

/* Reads from `least` to `most` digits; -1 if there are too few. */
static int64_t read_digits(const char **text, int base, int least, int most) {
    int64_t value = 0;
    int count = 0;
    for (; count < most && digit_value(**text) < base; count++)
        value = value * base + digit_value(*(*text)++);
    return count < least ? -1 : value;
}

/* `*text` follows a backslash. Gives the character, or -1 for an escape that is wrong or rare. */
static int64_t read_escape(const char **text) {
    static const char letters[] = "abfnrtv\\'\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\'\"";
    char letter = **text;
    if (letter >= '0' && letter <= '7')
        return read_digits(text, 8, 1, 3);
    if (letter == 'N' || letter & 0x80)
        return -1;
    const char *known = strchr(letters, letter);
    int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (!known && !digits)
        return '\\';
    ++*text;
    return known ? meanings[known - letters] : read_digits(text, 16, digits, digits);
}

struct text scan_string(const struct scanner *scanner) {
    struct text quoted = text_part(scanner->text, 1, scanner->text.bytes - 1);
    if (!memchr(quoted.start, '\\', quoted.bytes))
        return quoted;
    uint8_t *string = work_allocate(scanner->work, quoted.bytes, 1);
    size_t bytes = 0;
    for (const char *next = quoted.start; string && next < quoted.start + quoted.bytes;) {
        const char *start = next++;
        if (*start != '\\') {
            string[bytes++] = *start;
        } else if (*next == '\n') {
            next++;
        } else {
            int64_t character = read_escape(&next);
            if (character > INT32_MAX || !utf8proc_codepoint_valid((int32_t)character)) {
                size_t offset = start + 1 - quoted.start;
                size_t end = max_u64(next - quoted.start, text_next(quoted, offset));
                work_lacks(scanner->work, "the escape", text_part(quoted, offset - 1, end));
                break;
            }
            bytes += utf8proc_encode_char((int32_t)character, string + bytes);
        }
    }
    return string ? (struct text){(char *)string, bytes} : text_of("");
}
