/* What the sets with four lanes and no masked access share. */
#ifndef TARE_CPU_VECTOR_FOUR_H
#define TARE_CPU_VECTOR_FOUR_H

#define VEC_LANES 4

INLINE vec vec_set(float x) {
    return (vec){x, x, x, x};
}

INLINE vec vec_load_short(const float *from, int64_t count) {
    return (vec){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

INLINE void vec_store_short(float *to, vec x, int64_t count) {
    UNROLL
    for (int lane = 0; lane < VEC_LANES - 1; lane++)
        if (lane < count)
            to[lane] = x[lane];
}

INLINE vec vec_zip_low(vec a, vec b) {
    return (vec){a[0], b[0], a[1], b[1]};
}

INLINE vec vec_zip_high(vec a, vec b) {
    return (vec){a[2], b[2], a[3], b[3]};
}

#endif
