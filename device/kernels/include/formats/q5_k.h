/* Scales; 32 bytes of fifth bits; nibbles. */
#include "k_minima.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 high = fields_of(READ_CODES(16, block + 16 + part % 2 * 16), 1, part / 2);
    return with_minimum(low_bits(block + 48, part) | high << 4, block, part);
}
