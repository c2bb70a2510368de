/* For decoders. Sixteen codes are worked on at once, as the bytes of a uint4. */
#include "memory.h"

#define EACH_BYTE(value) (0x01010101u * (value))

/* READ_CODES(alignment, at) reads 16 bytes from a multiple of 1, 2, 4, 8 or 16. */
#if DECODES_ON_CPU
#define READ_CODES(alignment, at) as_uint4(vload16(0, at))
#else
#define READ_CODES(alignment, at) JOIN(read_codes_, alignment)(at)
#endif

#define read_codes_16(at) READ(uint, 4, at)
#define read_codes_8(at) as_uint4(vload2(0, (__global const ulong*)(at)))
#define read_codes_4(at) vload4(0, (__global const uint*)(at))

/* Three whole words lie within any 16 bytes, after a `head` of up to three. `ends` holds the head,
 * and then the bytes that follow the words. So nothing outside the 16 is read. */
INLINE uint4 with_inner_words(__global const uchar* at, uint head, uint ends)
{
    __global const uint* inner = (__global const uint*)(at + head);
    const uint bits = 8 * head, of_head = (1u << bits) - 1;
    const uint4 turned =
        (uint4)(rotate(inner[0], bits), rotate(inner[1], bits), rotate(inner[2], bits), ends);
    return bitselect(turned, turned.wxyz, (uint4)(of_head));
}

INLINE uint4 read_codes_2(__global const uchar* at)
{
    const uint head = (size_t)at & 2;
    const ushort2 ends = (ushort2)(READ(ushort, 1, head ? at : at + 12), READ(ushort, 1, at + 14));
    return with_inner_words(at, head, as_uint(ends));
}

INLINE uint4 read_codes_1(__global const uchar* at)
{
    const uint head = -(size_t)at & 3;
    const uchar4 ends =
        (uchar4)(at[head > 0 ? 0 : 12], at[head > 1 ? 1 : 13], at[head > 2 ? 2 : 14], at[15]);
    return with_inner_words(at, head, as_uint(ends));
}

/* The field of that many bits, and of that index, in each byte. */
INLINE uint4 fields_of(uint4 codes, int bits, int index)
{
    return codes >> (uint)(bits * index) & EACH_BYTE((1 << bits) - 1);
}

/* The same of one byte. */
INLINE int field_of(uint byte, int bits, int index)
{
    return byte >> bits * index & ((1 << bits) - 1);
}

/* A byte for each of 16 bits, the lowest first. */
INLINE uint4 spread_bits(uint bits)
{
    return ((uint4)(bits) >> (uint4)(0, 4, 8, 12) & 15u) * 0x00204081u & EACH_BYTE(1);
}

INLINE float half_at(__global const uchar* at)
{
#if DECODES_ON_CPU
    /* It converts a vector of halves faster than one alone. */
    const ushort8 bits = READ(ushort, 1, at);
    return vload_half8(0, (__private const half*)&bits).s0;
#else
    return vload_half(0, (__global const half*)at);
#endif
}

/* centred(codes, zero) is each byte less a whole number, as a float.
 * looked_up(codes, table) is the table's byte for each code below 16. */
#if COMPUTE_CAPABILITY
INLINE uint permuted(uint low, uint high, uint selectors)
{
    uint word;
    __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(selectors));
    return word;
}

/* A conversion is slow there, so each byte becomes the last bits of the float 2^23. */
#define RAISED(word, byte) as_float(permuted(word, 0x4B000000u, 0x7440 | byte))
#define RAISED_4(word) RAISED(word, 0), RAISED(word, 1), RAISED(word, 2), RAISED(word, 3)
INLINE float16 centred(uint4 codes, int zero)
{
    const float16 raised =
        (float16)(RAISED_4(codes.x), RAISED_4(codes.y), RAISED_4(codes.z), RAISED_4(codes.w));
    return raised - as_float(0x4B000000 | zero);
}

INLINE uint word_looked_up(uint codes, uint4 table)
{
    const uint nibbles = permuted(codes | codes >> 4, 0, 0x4420), low = nibbles & 0x7777;
    const uint halves = 0x3210 | (nibbles & 0x8888) >> 1;
    return permuted(permuted(table.x, table.y, low), permuted(table.z, table.w, low), halves);
}

INLINE uint4 looked_up(uint4 codes, uchar16 table)
{
    const uint4 words = as_uint4(table);
    return (uint4)(word_looked_up(codes.x, words), word_looked_up(codes.y, words),
                   word_looked_up(codes.z, words), word_looked_up(codes.w, words));
}
#else
INLINE float16 centred(uint4 codes, int zero)
{
    return convert_float16(as_uchar16(codes)) - (float)zero;
}

INLINE uint4 looked_up(uint4 codes, uchar16 table)
{
    return as_uint4(shuffle(table, as_uchar16(codes)));
}
#endif

/* For bytes that are signed. */
INLINE float16 signed_codes(uint4 codes)
{
    return centred(codes ^ EACH_BYTE(0x80), 0x80);
}
