/* A scale; an offset; nibbles as in q4_0. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const uint4 codes = fields_of(READ_CODES(4, block + 4), 4, part);
    return coded(codes, half_at(block), half_at(block + 2));
}
