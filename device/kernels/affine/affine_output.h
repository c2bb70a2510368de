/* For affine=yes, this stands in for layer_output: the scales, the bias, the activation, and then the
 * quantising of an 8-bit output. */
#include "layer_output.h"

#define OF_CHANNEL(buffer, tensor) LOAD(buffer, tensor##_SIZE > 1 ? feature : 0)

/* Kernels hand results on as floats, so an exact sum travels as a float's bits. Its sign goes to the
 * lowest bit, or a small negative sum would look like NaN, which need not keep its bits. */
#define AS_CARRIED(sum) as_float((as_uint(sum) << 1) ^ as_uint((sum) >> 31))
#define STORE_carried(width, at, value)                                                            \
    do {                                                                                           \
        const VECTOR(uint, width) carried = JOIN(as_, VECTOR(uint, width))(value);                 \
        WRITE(uint, width, at) = (carried >> 1) ^ -(carried & 1u);                                 \
    } while (0)

INLINE float affine_output(int sum, index_t bias_index, index_t feature, BUFFERS)
{
#if JOIN(IS_INTEGER_, DTYPE_OF_bias)
    sum += LOAD(bias, bias_index);
#endif
#ifdef EXACT_OUTPUT
    return AS_CARRIED(sum);
#else
    float value = SUM_FACTOR * sum;
#ifdef WEIGHTS_SCALE_SIZE
    value *= OF_CHANNEL(weights_scale, WEIGHTS_SCALE) * LOAD(input_scale, 0);
#endif
#if defined(BIAS_SIZE) && !JOIN(IS_INTEGER_, DTYPE_OF_bias)
    value += BIAS_FACTOR * LOAD(bias, bias_index);
#endif
    value = ACTIVATE(value);
#ifdef OUTPUT_SCALE_SIZE
    value /= OF_CHANNEL(output_scale, OUTPUT_SCALE);
#endif
#ifdef OUTPUT_ZERO_SIZE
    value = rint(value) + OF_CHANNEL(output_zero, OUTPUT_ZERO);
#endif
    return value;
#endif
}
