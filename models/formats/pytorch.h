/* A checkpoint that torch.save wrote, in PyTorch 1.6 or later. */
#ifndef TARE_MODELS_FORMATS_PYTORCH_H
#define TARE_MODELS_FORMATS_PYTORCH_H

#include "models/formats/checkpoint.h"

/* Adds the tensors of the file's dictionary to the checkpoint, and passes over its other values. */
tare_status pytorch_read(struct checkpoint *checkpoint, const struct file *file, tare_error *error);

#endif
