/* The weights of a Hugging Face folder: one safetensors file, or shards and their index. */
#ifndef TARE_MODELS_FORMATS_SAFETENSORS_H
#define TARE_MODELS_FORMATS_SAFETENSORS_H

#include "models/formats/checkpoint.h"

#define SAFETENSORS_INDEX "model.safetensors.index.json"

/* Reads the tensors of the checkpoint's folder. `chosen` is a file there that the user named, or
 * null; unless the index lists it, it holds all the weights. Errors name the file. */
tare_status safetensors_read(struct checkpoint *checkpoint, const char *chosen, tare_error *error);

#endif
