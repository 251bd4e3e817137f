/* The filter tojson, which transformers makes Python's json.dumps. */
#include "models/chat/jinja/builtins.h"

#include <stdio.h>

struct writer {
    struct work *work;
    struct object output;
    struct object indent; /* none for a single line */
};

static void write_word(struct writer *writer, const char *word) {
    string_append(writer->work, &writer->output, make_word(word));
}

static void write_string(struct writer *writer, struct object string) {
    static const char specials[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    write_word(writer, "\"");
    size_t begin = 0;
    for (size_t i = 0; i < string.count && !writer->work->status; i++) {
        uint8_t byte = string.start[i];
        const char *special = byte ? strchr(specials, byte) : NULL;
        if (!special && byte >= ' ')
            continue;
        char escape[8];
        if (special)
            snprintf(escape, sizeof escape, "\\%c", letters[special - specials]);
        else
            snprintf(escape, sizeof escape, "\\u%04x", byte);
        string_append(writer->work, &writer->output, string_part(string, begin, i));
        string_append_for(writer->work, &writer->output, text_of(escape), string, i);
        begin = i + 1;
    }
    string_append(writer->work, &writer->output, string_part(string, begin, string.count));
    write_word(writer, "\"");
}

static void begin_line(struct writer *writer, uint32_t depth) {
    if (writer->indent.kind == OBJECT_NONE)
        return;
    write_word(writer, "\n");
    for (uint32_t i = 0; i < depth; i++)
        string_append(writer->work, &writer->output, writer->indent);
}

static void write_value(struct writer *writer, struct object value, uint32_t depth);

static void write_items(struct writer *writer, struct object value, uint32_t depth) {
    bool is_dict = value.kind == OBJECT_DICT;
    write_word(writer, is_dict ? "{" : "[");
    for (uint32_t i = 0; i < value.count && !writer->work->status; i++) {
        if (i)
            write_word(writer, writer->indent.kind == OBJECT_NONE ? ", " : ",");
        begin_line(writer, depth + 1);
        if (is_dict) {
            write_string(writer, object_need_string(writer->work, value.items[2 * i]));
            write_word(writer, ": ");
        }
        write_value(writer, value.items[is_dict ? 2 * i + 1 : i], depth + 1);
    }
    if (value.count)
        begin_line(writer, depth);
    write_word(writer, is_dict ? "}" : "]");
}

static void write_value(struct writer *writer, struct object value, uint32_t depth) {
    if (!work_enter(writer->work))
        return;
    if (value.kind == OBJECT_NONE)
        write_word(writer, "null");
    else if (value.kind == OBJECT_BOOLEAN)
        write_word(writer, value.integer ? "true" : "false");
    else if (value.kind == OBJECT_INTEGER)
        string_append(writer->work, &writer->output, object_to_string(writer->work, value));
    else if (value.kind == OBJECT_STRING)
        write_string(writer, value);
    else if (value.kind == OBJECT_LIST || value.kind == OBJECT_TUPLE || value.kind == OBJECT_DICT)
        write_items(writer, value, depth);
    else
        object_fail(writer->work, "write JSON for", value);
    work_leave(writer->work);
}

struct object builtin_to_json(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    struct writer writer = {call->work, make_word(""), given[1]};
    if (object_is_true(given[0]))
        work_lacks(call->work, "the argument", text_of("ensure_ascii"));
    if (is_number(writer.indent))
        writer.indent =
            object_operate(call->work, OPERATOR_MULTIPLY, make_word(" "), writer.indent);
    else if (writer.indent.kind != OBJECT_NONE)
        writer.indent = object_need_string(call->work, writer.indent);
    write_value(&writer, call->subject, 0);
    return writer.output;
}
