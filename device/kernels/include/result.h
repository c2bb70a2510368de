/* For kernels that compute in float whatever their dtypes. */
#include "activation.h"
#include "memory.h"

#define IS_8_BIT_i8 1
#define IS_8_BIT_u8 1

#if JOIN(IS_8_BIT_, DTYPE_OF_output)
#define ROUNDED(v) round(v)
#else
#define ROUNDED(v) (v)
#endif

/* Activates a float variable and stores it. An 8-bit output is rounded half away from zero. */
#define STORE_RESULT(width, offset, v)                                                             \
    STORE_VECTOR(width, output, offset, ROUNDED(ACTIVATE_VECTOR(width, v)))

/* Unlike fmax and fmin, these keep a NaN. */
#define LARGER(a, b) (((a) > (b)) | isnan(a) ? (a) : (b))
#define SMALLER(a, b) (((a) < (b)) | isnan(a) ? (a) : (b))
