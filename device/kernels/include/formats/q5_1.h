/* A scale; an offset; 32 fifth bits; nibbles as in q4_0. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 high = spread_bits(READ(ushort, 1, block + (part ? 6 : 4)));
    const uint4 low = fields_of(READ_CODES(8, block + 8), 4, part);
    return coded(low | high << 4, half_at(block), half_at(block + 2));
}
