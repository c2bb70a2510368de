/* Two runs of 64 bytes of nibbles; two of 32 bytes of high bits; 16 signed factors; a scale. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 low = READ_CODES(2, block + part / 8 * 64 + part % 4 * 16);
    const uint4 high = READ_CODES(2, block + 128 + part / 8 * 32 + part % 2 * 16);
    const uint4 codes = fields_of(low, 4, part / 4 % 2) | fields_of(high, 2, part / 2 % 4) << 4;
    return coded(codes, half_at(block + 208) * as_char(block[192 + part]), 0.0f);
}
