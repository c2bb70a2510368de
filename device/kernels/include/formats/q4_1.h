/* A scale; an offset; nibbles as in q4_0. */
#include "codes.h"

INLINE float16 decode(__global const uchar* block, int part)
{
    const uint4 codes = fields_of(READ_CODES(4, block + 4), 4, part);
    return half_at(block) * centred(codes, 0) + half_at(block + 2);
}
