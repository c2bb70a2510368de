#include "exact_stores.h"

typedef VECTOR(float, WIDTH) reals_t;

#if SATURATES
#define NEGATED(v) sub_sat((wholes_t)0, v)
#else
/* Only unsigned arithmetic is sure to wrap. */
#define NEGATED(v) CONVERT(long, WIDTH, )(-CONVERT(ulong, WIDTH, )(v))
#endif

/* These work on longs, in which only the least i64 has no negative. */
#define WHOLE_NONE(v) (v)
#define WHOLE_RELU(v) max(v, (wholes_t)0)
#define WHOLE_CLAMP(v) clamp(v, (wholes_t)WHOLE_M, (wholes_t)WHOLE_N)
#define WHOLE_ABS(v) max(v, NEGATED(v))
#define WHOLE_NEGATIVE(v) NEGATED(v)
#define WHOLE_NOT(v) ((wholes_t)(v == 0) & 1)

VECTORISED(VECTOR(float, WIDTH)) KERNEL(KERNEL_NAME)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;
    const index_t source = INPUT_OFFSET + INPUT_ELEMENT(first);
    const index_t target = OUTPUT_OFFSET + OUTPUT_ELEMENT(first);

#if INTEGER_SUM
    const wholes_t values = CONVERT(WHOLE_TYPE, WIDTH, )(LOAD_VECTOR(WIDTH, input, source));
#if FLOAT_OUTPUT
    STORE_EXACTLY(target, CONVERT(float, WIDTH, _rte)(values));
#else
    STORE_EXACTLY(target, JOIN(WHOLE_, ACTIVATION)(values));
#endif
#else
    const reals_t values = LOAD_VECTOR(WIDTH, input, source);
#if INTEGER_OUTPUT
    /* OpenCL only recommends that NaN be converted to 0. */
    STORE_EXACTLY(target, isnan(values) ? (reals_t)0.0f : values);
#else
    STORE_EXACTLY(target, values);
#endif
#endif
}
