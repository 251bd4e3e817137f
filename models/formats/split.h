/* A GGUF model: one file, or parts named like model-00001-of-00003.gguf, of which the first has the
 * settings and each has some of the tensors. */
#ifndef TARE_MODELS_FORMATS_SPLIT_H
#define TARE_MODELS_FORMATS_SPLIT_H

#include "models/formats/checkpoint.h"

/* Reads the model that the checkpoint's open file is any part of, and leaves its first part open
 * there. Errors name the file. */
tare_status split_read(struct checkpoint *checkpoint, enum checkpoint_purpose purpose,
                       tare_error *error);

#endif
