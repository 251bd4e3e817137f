/* A pickle is a program for a machine with a stack of objects, marks on that stack, and a memo. */
#include "models/formats/pickle.h"

#include <stdio.h>

enum { MAX_PICKLE_BYTES = 16 << 20, MAX_OBJECT_BYTES = 128 << 20, MAX_NAME_BYTES = 128 };

/* As Python's pickletools names them. */
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8A,
    SHORT_BINUNICODE = 0x8C,
    STACK_GLOBAL = 0x93,
    MEMOIZE = 0x94,
    FRAME = 0x95
};

static const char ORDERED_DICT[] = "collections.OrderedDict";

struct list {
    struct pickle_object **items;
    uint32_t count;
};

struct machine {
    struct reader *reader;
    struct region *region;
    bool (*is_known)(const char *name);
    struct list stack;
    struct list memo;
    /* A damaged pickle can leave this among its objects, so it lies in the region too. It also
     * stands in for an object that the stack lacks. */
    struct pickle_object *mark;
};

static void fail_damaged(const struct machine *m) {
    reader_fail(m->reader, TARE_ERROR_FORMAT, "has a damaged pickle; download it again");
}

/* Whether the machine may take `bytes` more. */
static bool has_room(const struct machine *m, uint64_t bytes) {
    uint64_t list_bytes = memory_bytes(m->stack.items) + memory_bytes(m->memo.items);
    if (m->region->total_bytes + list_bytes + bytes > MAX_OBJECT_BYTES)
        reader_fail(m->reader, TARE_ERROR_FORMAT,
                    "has a pickle that needs more than the limit of %s",
                    size_text(MAX_OBJECT_BYTES).text);
    return !m->reader->status;
}

static void *allocate(const struct machine *m, uint64_t count, size_t bytes) {
    void *memory = has_room(m, count * bytes) ? region_allocate(m->region, count, bytes) : NULL;
    if (!memory)
        reader_fail_memory(m->reader);
    return memory;
}

static void append(const struct machine *m, struct list *list, struct pickle_object *object) {
    /* A list that grows is held twice for a moment. */
    if (has_room(m, memory_bytes(list->items) / 2 * 3) &&
        memory_reserve(m->reader->allocator, &list->items, list->count + 1,
                       sizeof(struct pickle_object *)))
        list->items[list->count++] = object;
    else
        reader_fail_memory(m->reader);
}

static void push(struct machine *m, struct pickle_object value) {
    struct pickle_object *object = allocate(m, 1, sizeof *object);
    if (object) {
        *object = value;
        append(m, &m->stack, object);
    }
}

/* 0 is the top. */
static struct pickle_object *peek(struct machine *m, uint32_t depth) {
    if (m->stack.items && depth < m->stack.count)
        return m->stack.items[m->stack.count - 1 - depth];
    fail_damaged(m);
    return m->mark;
}

static void drop(struct machine *m, uint32_t count) {
    if (count > m->stack.count)
        fail_damaged(m);
    else
        m->stack.count -= count;
}

/* Takes the last mark out of the stack, and counts the objects that were above it. */
static uint32_t unmark(struct machine *m) {
    uint32_t count = 0;
    while (peek(m, count) != m->mark && !m->reader->status)
        count++;
    if (m->reader->status)
        return 0;
    for (uint32_t i = --m->stack.count - count; i < m->stack.count; i++)
        m->stack.items[i] = m->stack.items[i + 1];
    return count;
}

/* Replaces the top `count` objects by one that has them as items. */
static void gather(struct machine *m, enum pickle_kind kind, uint32_t count) {
    const struct pickle_object **items = allocate(m, count + 1, sizeof(struct pickle_object *));
    for (uint32_t i = 0; items && i < count; i++)
        items[i] = peek(m, count - 1 - i);
    drop(m, count);
    push(m, (struct pickle_object){kind, count, .items = items});
}

/* The top `count` objects are keys and values for the dictionary below them. */
static void set_items(struct machine *m, uint32_t count) {
    struct pickle_object *dictionary = peek(m, count);
    if (dictionary->kind != PICKLE_DICTIONARY || count % 2)
        fail_damaged(m);
    for (uint32_t left = count; left > 0; left -= 2) {
        struct pickle_entry *entry = allocate(m, 1, sizeof *entry);
        if (!entry)
            return;
        *entry = (struct pickle_entry){peek(m, left - 1), peek(m, left - 2), NULL};
        *(dictionary->last ? &dictionary->last->next : &dictionary->first) = entry;
        dictionary->last = entry;
    }
    drop(m, count);
}

static void push_integer(struct machine *m, uint64_t bytes, bool is_signed) {
    if (bytes > 8) {
        reader_skip(m->reader, bytes);
        push(m, (struct pickle_object){.kind = PICKLE_OTHER});
        return;
    }
    uint64_t bits = bytes ? reader_unsigned(m->reader, bytes) : 0;
    uint64_t sign = is_signed && bytes ? UINT64_C(1) << (8 * bytes - 1) : 0;
    push(m, (struct pickle_object){PICKLE_INTEGER, .integer = (int64_t)((bits ^ sign) - sign)});
}

static void push_text(struct machine *m, enum pickle_kind kind, const char *text, uint64_t bytes) {
    char *copy = allocate(m, bytes + 1, 1);
    if (copy && text)
        push(m, (struct pickle_object){kind, (uint32_t)bytes, .text = memcpy(copy, text, bytes)});
}

static void read_text(struct machine *m, uint64_t bytes) {
    if (bytes > MAX_PICKLE_BYTES)
        fail_damaged(m);
    push_text(m, PICKLE_TEXT, reader_take(m->reader, bytes), bytes);
}

static void read_line(struct machine *m) {
    char line[MAX_NAME_BYTES];
    size_t bytes = 0;
    while (bytes < sizeof line && (line[bytes] = (char)reader_unsigned(m->reader, 1)) != '\n')
        bytes++;
    if (bytes == sizeof line)
        fail_damaged(m);
    push_text(m, PICKLE_TEXT, line, bytes);
}

/* Joins a module and a name from the top of the stack. */
static void push_name(struct machine *m) {
    const char *module = pickle_text(peek(m, 1), PICKLE_TEXT);
    const char *member = pickle_text(peek(m, 0), PICKLE_TEXT);
    if (!module || !member) {
        fail_damaged(m);
        return;
    }
    char name[2 * MAX_NAME_BYTES + 2];
    snprintf(name, sizeof name, "%.*s.%.*s", MAX_NAME_BYTES, module, MAX_NAME_BYTES, member);
    if (strcmp(name, ORDERED_DICT) != 0 && !m->is_known(name))
        reader_fail(m->reader, TARE_ERROR_UNSUPPORTED,
                    "its pickle asks for %s, but tare reads only plain tensors and runs no code",
                    name);
    drop(m, 2);
    push_text(m, PICKLE_NAME, name, strlen(name));
}

static void note_call(struct machine *m) {
    const char *name = pickle_text(peek(m, 1), PICKLE_NAME);
    if (name && strcmp(name, ORDERED_DICT) == 0) {
        drop(m, 2);
        push(m, (struct pickle_object){.kind = PICKLE_DICTIONARY});
    } else {
        gather(m, PICKLE_CALL, 2);
    }
}

/* Python numbers the memo's entries in order. */
static void remember(struct machine *m, uint64_t index) {
    if (index != m->memo.count)
        fail_damaged(m);
    append(m, &m->memo, peek(m, 0));
}

static void recall(struct machine *m, uint64_t index) {
    if (m->memo.items && index < m->memo.count)
        append(m, &m->stack, m->memo.items[index]);
    else
        fail_damaged(m);
}

static void step(struct machine *m, enum opcode opcode) {
    struct reader *reader = m->reader;
    switch (opcode) {
    case PROTO:
    case FRAME:
        reader_skip(reader, opcode == PROTO ? 1 : 8);
        break;
    case MARK:
        append(m, &m->stack, m->mark);
        break;
    case NONE:
    case NEWTRUE:
    case NEWFALSE:
    case EMPTY_LIST:
    case BINFLOAT:
        reader_skip(reader, opcode == BINFLOAT ? 8 : 0);
        push(m, (struct pickle_object){.kind = PICKLE_OTHER});
        break;
    case BININT1:
    case BININT2:
        push_integer(m, opcode == BININT1 ? 1 : 2, false);
        break;
    case BININT:
    case LONG1:
        push_integer(m, opcode == BININT ? 4 : reader_unsigned(reader, 1), true);
        break;
    case BINUNICODE:
    case SHORT_BINUNICODE:
        read_text(m, reader_unsigned(reader, opcode == BINUNICODE ? 4 : 1));
        break;
    case GLOBAL:
        read_line(m);
        read_line(m);
        push_name(m);
        break;
    case STACK_GLOBAL:
        push_name(m);
        break;
    case EMPTY_TUPLE:
    case TUPLE:
        gather(m, PICKLE_TUPLE, opcode == TUPLE ? unmark(m) : 0);
        break;
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        gather(m, PICKLE_TUPLE, opcode - TUPLE1 + 1);
        break;
    case EMPTY_DICT:
        push(m, (struct pickle_object){.kind = PICKLE_DICTIONARY});
        break;
    case SETITEM:
    case SETITEMS:
        set_items(m, opcode == SETITEMS ? unmark(m) : 2);
        break;
    case BUILD:
    case APPEND:
    case APPENDS:
        drop(m, opcode == APPENDS ? unmark(m) : 1);
        break;
    case REDUCE:
        note_call(m);
        break;
    case BINPERSID:
        gather(m, PICKLE_REFERENCE, 1);
        break;
    case BINPUT:
    case LONG_BINPUT:
        remember(m, reader_unsigned(reader, opcode == BINPUT ? 1 : 4));
        break;
    case MEMOIZE:
        remember(m, m->memo.count);
        break;
    case BINGET:
    case LONG_BINGET:
        recall(m, reader_unsigned(reader, opcode == BINGET ? 1 : 4));
        break;
    default:
        reader_fail(reader, TARE_ERROR_UNSUPPORTED,
                    "its pickle has the opcode %#x, which a dictionary of tensors does not need",
                    (unsigned)opcode);
    }
}

const struct pickle_object *pickle_read(struct reader *reader, uint64_t bytes,
                                        bool (*is_known)(const char *name), struct region *region) {
    struct machine m = {.reader = reader, .region = region, .is_known = is_known};
    if (bytes > MAX_PICKLE_BYTES)
        reader_fail(reader, TARE_ERROR_FORMAT, "has a pickle longer than the limit of %s",
                    size_text(MAX_PICKLE_BYTES).text);
    m.mark = allocate(&m, 1, sizeof *m.mark);
    uint64_t end = reader->offset + bytes;
    for (enum opcode opcode; !reader->status && (opcode = reader_unsigned(reader, 1)) != STOP;) {
        step(&m, opcode);
        if (reader->offset >= end)
            fail_damaged(&m);
    }
    const struct pickle_object *result = peek(&m, 0);
    memory_free(m.stack.items);
    memory_free(m.memo.items);
    return reader->status ? NULL : result;
}

const struct pickle_object *pickle_item(const struct pickle_object *object, enum pickle_kind kind,
                                        uint32_t index) {
    return object && object->kind == kind && index < object->count ? object->items[index] : NULL;
}

const char *pickle_text(const struct pickle_object *object, enum pickle_kind kind) {
    return object && object->kind == kind ? object->text : NULL;
}

int64_t pickle_natural(const struct pickle_object *object) {
    return object && object->kind == PICKLE_INTEGER && object->integer >= 0 ? object->integer : -1;
}
