/* The module that holds a private copy of OpenBLAS.
 *
 * cblas_sgemm would map 128 MiB for each concurrent call, spin forever if it could not, and hand
 * large products to threads of its own. All of that happens in the interface above the blocked
 * driver, so this calls the driver itself, which takes its packing buffers as arguments. OpenBLAS
 * installs no header for it; the declarations here are those of its common_macro.h and
 * common_level3.h, the same since 0.2. */
#include "plugins/blas/openblas.h"

#include <string.h>

struct driver_arguments {
    const float *a, *b;
    float *c, *d;
    const float *alpha, *beta;
    long m, n, k, lda, ldb, ldc, ldd;
    void *for_other_drivers[16];
};

int sgemm_tn(struct driver_arguments *arguments, long *range_m, long *range_n, float *packed_a,
             float *packed_b, long thread);
float cblas_sdot(int count, const float *a, int a_step, const float *b, int b_step);
void gotoblas_dynamic_init(void);
extern int blas_cpu_number __attribute__((weak)); /* a build without threads may lack it */

/* What this copy sees of the environment: only a choice of kernels, made from what the processor
 * can do. OpenBLAS goes by model number, which gives slow kernels on processors newer than itself
 * and 3DNow! instructions on QEMU's default one. */
const char *private_getenv(const char *name) __asm__("__wrap_getenv");
const char *private_getenv(const char *name) {
    if (strcmp(name, "OPENBLAS_CORETYPE") != 0)
        return NULL;
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        return "SkylakeX";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "Haswell";
    return __builtin_cpu_supports("avx") ? "Sandybridge" : "Prescott";
#else
    return NULL;
#endif
}

/* Stands in for the constructor that openblas.ld drops, and only chooses the kernels. Any thread
 * may load the module again at its old address. The loader's lock orders that after the last
 * unloading, but ThreadSanitizer cannot see that lock. */
__attribute__((constructor, no_sanitize("thread"))) static void start(void) {
    if (&blas_cpu_number)
        blas_cpu_number = 1;
    gotoblas_dynamic_init();
}

/* In column-major terms, y is the transposed weight times x. */
static void multiply(const struct openblas_product *product) {
    const float alpha = 1;
    const float beta = product->adds;
    struct driver_arguments arguments = {
        .a = product->weight,
        .b = product->x,
        .c = product->y,
        .alpha = &alpha,
        .beta = &beta,
        .m = product->rows,
        .n = product->tokens,
        .k = product->depth,
        .lda = product->weight_stride,
        .ldb = product->x_stride,
        .ldc = product->y_stride,
    };
    sgemm_tn(&arguments, NULL, NULL, product->packed_weight, product->packed_x, 0);
}

static float dot(const float *a, const float *b, int32_t count) {
    return cblas_sdot(count, a, 1, b, 1);
}

const struct openblas tare_openblas = {multiply, dot};
