/* Scales; nibbles. */
#include "k_minima.h"

INLINE float16 decode(__global const uchar* block, int part)
{
    return with_minimum(low_bits(block + 16, part), block, part);
}
