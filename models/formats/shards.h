/* The weights of a Hugging Face folder: one file, or shards and their index. */
#ifndef TARE_MODELS_FORMATS_SHARDS_H
#define TARE_MODELS_FORMATS_SHARDS_H

#include "models/formats/checkpoint.h"

#define SAFETENSORS_INDEX "model.safetensors.index.json"
#define PYTORCH_INDEX "pytorch_model.bin.index.json"

/* Whether an open file is one that shards_read could be given. */
bool shards_is_weights(const char *name, const struct file *file);
/* Reads the tensors of the checkpoint's folder. `chosen` is a file there that the user named, or
 * null; unless an index lists it, it holds all the weights. Errors name the file. */
tare_status shards_read(struct checkpoint *checkpoint, const char *chosen, tare_error *error);

#endif
