/* Sixteen neighbours in a row of WEIGHT_TERMS floats of any type. */
#include "memory.h"

/* From an offset that is a multiple of 16. A GPU loads no more than eight halves at once. */
#if DECODES_ON_CPU
#define LOAD_SIXTEEN(dtype, at) JOIN(LOAD_, dtype)(16, at)
#else
/* Oclgrind 21.10 crashes on a vector that is written as two others. */
typedef union {
    float8 eights[2];
    float16 whole;
} sixteen_t;
#define LOAD_SIXTEEN(dtype, at)                                                                    \
    ((sixteen_t){{JOIN(LOAD_, dtype)(8, at), JOIN(LOAD_, dtype)(8, at + 8)}}).whole
#endif

/* The body of a function that takes them one by one from `first` on, with zeros past the row's end.
 * `element` is an expression in `term`. */
#define RETURN_GATHERED(first, element)                                                            \
    float values[16];                                                                              \
    UNROLL_ON_GPU for (int i = 0; i != 16; ++i) {                                                  \
        const index_t term = first + i;                                                            \
        values[i] = term < WEIGHT_TERMS ? element : 0.0f;                                          \
    }                                                                                              \
    return vload16(0, values)
