/* A matrix product, cut into tiles for the host's workers. */
#ifndef TARE_BLAS_TILES_H
#define TARE_BLAS_TILES_H

#include "plugins/blas/openblas.h"
#include "plugins/cpu/family.h"

/* For all workers, at any sizes up to the node's largest. */
uint64_t tiles_workspace_bytes(const tare_node *node, uint32_t worker_count);

/* The job is one TARE_OP_MATMUL. */
void tiles_multiply(const struct job *job, const struct openblas *openblas);

#endif
