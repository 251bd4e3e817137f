/* Reads a Python pickle as data. Where Python would import a name or call it, this only notes the
 * name and the arguments, so nothing in a file is ever executed. It knows the opcodes that
 * torch.save uses for a dictionary of tensors. */
#ifndef TARE_MODELS_FORMATS_PICKLE_H
#define TARE_MODELS_FORMATS_PICKLE_H

#include "models/formats/reader.h"
#include "support/memory.h"

enum pickle_kind {
    PICKLE_OTHER, /* none, a truth value, a real or a list; its contents are dropped */
    PICKLE_INTEGER,
    PICKLE_TEXT,
    PICKLE_NAME, /* `text` is "module.name" */
    PICKLE_TUPLE,
    PICKLE_DICTIONARY, /* also an OrderedDict */
    PICKLE_CALL,       /* `items` are what would be called, and its tuple of arguments */
    PICKLE_REFERENCE   /* the one item is the id of something outside the pickle */
};

struct pickle_entry {
    const struct pickle_object *key;
    const struct pickle_object *value;
    struct pickle_entry *next;
};

/* Objects can be shared, and a dictionary can hold itself. */
struct pickle_object {
    enum pickle_kind kind;
    uint32_t count; /* of items, or of the text's bytes */
    union {
        int64_t integer;
        const char *text; /* ended by a zero byte */
        const struct pickle_object **items;
        struct {
            struct pickle_entry *first;
            struct pickle_entry *last;
        };
    };
};

/* Reads a pickle of `bytes` into `region`; on failure, null. A name that `is_known` rejects is an
 * error, apart from OrderedDict's. */
const struct pickle_object *pickle_read(struct reader *reader, uint64_t bytes,
                                        bool (*is_known)(const char *name), struct region *region);

/* These take null, or an object of another kind, and then give null or -1. */
const struct pickle_object *pickle_item(const struct pickle_object *object, enum pickle_kind kind,
                                        uint32_t index);
const char *pickle_text(const struct pickle_object *object, enum pickle_kind kind);
int64_t pickle_natural(const struct pickle_object *object);

#endif
