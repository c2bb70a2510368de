/* A scale; 32 signed bytes. */
#include "codes.h"

INLINE float16 decode(__global const uchar* block, int part)
{
    return half_at(block) * signed_codes(READ_CODES(2, block + 2 + 16 * part));
}
