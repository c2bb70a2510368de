/* A scale; 16 bytes with elements j and j + 16 in their nibbles. */
#include "codes.h"

INLINE float16 decode(__global const uchar* block, int part)
{
    return half_at(block) * centred(fields_of(READ_CODES(2, block + 2), 4, part), 8);
}
