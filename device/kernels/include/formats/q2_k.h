/* For each part a byte with its scale and minimum; two runs of 32 bytes of codes; two scales. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 bytes = READ_CODES(4, block + 16 + part / 8 * 32 + part % 2 * 16);
    const float scale = half_at(block + 80) * (block[part] & 15);
    const float minimum = half_at(block + 82) * (block[part] >> 4);
    return coded(fields_of(bytes, 2, part / 2 % 4), scale, -minimum);
}
