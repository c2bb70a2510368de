/* An exponent; nibbles as in q4_0, each a float of four bits. */
#include "coded.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    /* Twice each value, plus 12. So the scale is halved, and is denormal for two exponents. */
    const uchar16 levels = (uchar16)(12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0);
    const uint exponent = block[0];
    const float scale = as_float(exponent >> 1 ? (exponent - 1) << 23 : 0x00200000u << exponent);
    return coded(looked_up(fields_of(READ_CODES(1, block + 1), 4, part), levels), scale, 0.0f);
}
