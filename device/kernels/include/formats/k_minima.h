/* q4_k and q5_k begin with two scales, and eight factors of six bits for each. */
#include "coded.h"

/* Of four runs of 32 bytes, each with two groups of 32 codes in its nibbles. */
INLINE uint4 low_bits(__global const uchar* runs, int part)
{
    return fields_of(READ_CODES(16, runs + part / 4 * 32 + part % 2 * 16), 4, part / 2 % 2);
}

INLINE coded_t with_minimum(uint4 codes, __global const uchar* block, int part)
{
    /* The first four factors have a byte each, and lend its top bits to the last four. */
    const uint4 head = READ(uint, 4, block);
    const uint2 late = ((uint2)(head.w, head.w >> 4) & EACH_BYTE(15)) | (head.yz >> 2 & EACH_BYTE(48));
    const uint2 factors = (part & 8 ? late : head.yz) >> (uint)(part / 2 % 4 * 8) & 63u;
    const uint halves = head.x;
    const float2 scales = vload_half2(0, (__private const half*)&halves) * convert_float2(factors);
    return coded(codes, scales.x, -scales.y);
}
