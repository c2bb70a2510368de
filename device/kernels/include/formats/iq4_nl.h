/* As q4_0, but each code names a level. */
#include "non_linear.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    return coded(non_linear(fields_of(READ_CODES(2, block + 2), 4, part)), half_at(block), 0.0f);
}
