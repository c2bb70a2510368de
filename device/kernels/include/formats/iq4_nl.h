/* As q4_0, but each code names a level. */
#include "non_linear.h"

INLINE float16 decode(__global const uchar* block, int part)
{
    return half_at(block) * non_linear(fields_of(READ_CODES(2, block + 2), 4, part));
}
