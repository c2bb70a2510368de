/* A scale; 32 fifth bits; nibbles as in q4_0. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 high = spread_bits(READ(ushort, 1, block + (part ? 4 : 2)));
    const uint4 low = fields_of(READ_CODES(2, block + 6), 4, part);
    return coded(low | high << 4, half_at(block), 0.0f);
}
