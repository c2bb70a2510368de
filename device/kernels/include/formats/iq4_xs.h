/* A scale; the high and then the low bits of eight factors; eight runs of nibbles as in q4_0. */
#include "non_linear.h"

INLINE coded_t codes_of(__global const uchar* block, int part)
{
    const int run = part / 2;
    const int factor = field_of(READ(uint, 1, block + 4), 4, run) |
                       field_of(READ(ushort, 1, block + 2), 2, run) << 4;
    const uint4 codes = fields_of(READ_CODES(8, block + 8 + 16 * run), 4, part % 2);
    return coded(non_linear(codes), half_at(block) * (factor - 32), 0.0f);
}
