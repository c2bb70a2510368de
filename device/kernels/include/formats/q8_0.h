/* A scale; 32 signed bytes. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    return coded(READ_CODES(2, block + 2 + 16 * part) ^ EACH_BYTE(0x80), half_at(block), 0.0f);
}
