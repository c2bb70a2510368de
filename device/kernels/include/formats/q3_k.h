/* 32 bytes of third bits; codes as in q2_k; the low and then the high bits of 16 scales; a scale. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 high = fields_of(READ_CODES(2, block + part % 2 * 16), 1, part / 2);
    const uint4 bytes = READ_CODES(2, block + 32 + part / 8 * 32 + part % 2 * 16);
    const int factor = field_of(block[96 + part % 8], 4, part / 8) |
                       field_of(block[104 + part % 4], 2, part / 4) << 4;
    const float scale = half_at(block + 108) * (factor - 32);
    return coded(fields_of(bytes, 2, part / 2 % 4) | high << 2, scale, 0.0f);
}
