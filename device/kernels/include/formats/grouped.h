/* load_codes for integers in groups. Neighbours share a byte, the first in its lowest bits. */
#include "coded.h"

/* The index counts sixteens. */
INLINE uint4 grouped_codes(__global const uchar* bytes, index_t index)
{
#if WEIGHT_BITS == 8
    return ((__global const uint4*)bytes)[index];
#elif WEIGHT_BITS == 4
    const uint4 fours = convert_uint4(as_ushort4(((__global const uint2*)bytes)[index]));
    const uint4 pairs = (fours | fours << 8) & 0x00FF00FFu;
    return (pairs | pairs << 4) & EACH_BYTE(15);
#else
    const uint4 fours = convert_uint4(((__global const uchar4*)bytes)[index]);
    const uint4 pairs = (fours | fours << 12) & 0x000F000Fu;
    return (pairs | pairs << 6) & EACH_BYTE(3);
#endif
}

INLINE coded_t load_codes(index_t row, index_t k, BUFFERS)
{
    const index_t in_row = (uindex_t)k / WEIGHT_BLOCK, group = row * WEIGHT_GROUPS + in_row;
    const index_t first = row * (WEIGHT_GROUPS * (WEIGHT_BLOCK >> 4));
    const uint4 codes = grouped_codes(WEIGHT_BUFFER, first + (k >> 4));
#if PACKED_ZEROS_BYTES
    const uindex_t bit = (uindex_t)in_row * WEIGHT_BITS;
    const uint byte = zero_points[row * PACKED_ZEROS_BYTES + bit / 8];
    const float zero = field_of(byte >> bit % 8, WEIGHT_BITS, 0);
#elif HAS_ZERO_POINTS
    const float zero = LOAD(zero_points, group);
#else
    const float zero = 0.0f;
#endif
    return coded(codes, LOAD(scales, group), zero);
}
