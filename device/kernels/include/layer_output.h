/* From a sum of products to the value to store: bias, 8-bit factors and activation. */
#include "result.h"

#define IS_INTEGER_i32 1

#ifndef SUM_FACTOR
#define SUM_FACTOR 1.0f
#define BIAS_FACTOR 1.0f
#endif

#if defined(BIAS_AT)
#define BIAS_INDEX(b, f, z, y, x) BIAS_AT(b, f, z, y, x)
#else
#define BIAS_INDEX(b, f, z, y, x) (f)
#endif

INLINE float layer_output(sum_t sum, index_t bias_index, index_t feature, BUFFERS)
{
#if JOIN(IS_INTEGER_, DTYPE_OF_bias)
    sum += LOAD(bias, bias_index);
#endif
    float value = SUM_FACTOR * sum;
#ifdef WEIGHTS_SCALE_SIZE
    value *= LOAD(weights_scale, WEIGHTS_SCALE_SIZE > 1 ? feature : 0) * LOAD(input_scale, 0);
#endif
#if defined(BIAS_SIZE) && !JOIN(IS_INTEGER_, DTYPE_OF_bias)
    value += BIAS_FACTOR * LOAD(bias, bias_index);
#endif
    value = ACTIVATE(value);
#ifdef OUTPUT_SCALE_SIZE
    value *= LOAD(output_scale, OUTPUT_SCALE_SIZE > 1 ? feature : 0);
#endif
    return ROUNDED(value);
}
