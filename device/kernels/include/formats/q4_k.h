/* Scales; nibbles. */
#include "k_minima.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    return with_minimum(low_bits(block + 16, part), block, part);
}
