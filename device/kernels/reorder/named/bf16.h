/* A reorder to bf16 converts a value before it activates it, as one to f16 does. */
#include "activation.h"

#define IS_BF16_bf16 1
#if JOIN(IS_BF16_, DTYPE_OF_output)
INLINE float activated_in_bf16(float value)
{
    const float converted = widened_bf16_1(narrowed_bf16_1(value));
    return ACTIVATE(converted);
}
#undef ACTIVATE
#define ACTIVATE(v) activated_in_bf16(v)
#endif
