/* The header of a safetensors file. */
#ifndef TARE_MODELS_FORMATS_SAFETENSORS_H
#define TARE_MODELS_FORMATS_SAFETENSORS_H

#include "models/formats/checkpoint.h"

/* Adds the file's tensors to the checkpoint. */
tare_status safetensors_read(struct checkpoint *checkpoint, const struct file *file,
                             tare_error *error);

#endif
