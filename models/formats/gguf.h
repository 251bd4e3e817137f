/* The header of a GGUF file, version 2 or 3. */
#ifndef TARE_MODELS_FORMATS_GGUF_H
#define TARE_MODELS_FORMATS_GGUF_H

#include "models/formats/checkpoint.h"
#include "models/formats/reader.h"
#include "support/memory.h"

/* Where the items of a VALUE_STORED lie. Every array under "tokenizer." is one, and so is any other
 * that is long or nested, and a very long string, as an array of bytes. */
struct stored_array {
    const struct file *file;
    uint64_t offset;
    uint64_t bytes;
    uint32_t item_type;
};

bool gguf_has_magic(const struct file *file);
/* Adds a file's tensors to the checkpoint, and reads its settings into `region`. */
tare_status gguf_read(struct checkpoint *checkpoint, const struct file *file,
                      enum checkpoint_purpose purpose, struct region *region,
                      struct value *settings, tare_error *error);

/* Reads the next item of a stored array, through a reader that started at its offset. A string lies
 * in the reader's buffer, with no zero byte after it. An inner array gives VALUE_NULL. */
bool gguf_next_item(struct reader *reader, const struct stored_array *array, struct value *item);

#endif
