/* A scale; 16 bytes with elements j and j + 16 in their nibbles. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    return coded(fields_of(READ_CODES(2, block + 2), 4, part), half_at(block), 0.0f);
}
