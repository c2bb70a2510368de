/* bf16 is the upper half of a float, and is kept in a ushort. */
#include "memory.h"

#define LOAD_bf16(width, at) JOIN(load_bf16_, width)(at)
#define STORE_bf16(width, at, value) JOIN(store_bf16_, width)(value, at)
/* For sub_group.h. */
#define block_read_bf16(at) LOAD_bf16(1, (at) + LANE)

/* Narrowing rounds to nearest even. The carry could turn a NaN into a number, so NaN goes apart. */
#define DEFINE_BF16(n)                                                                             \
    INLINE VECTOR(float, n) widened_bf16_##n(VECTOR(ushort, n) bits)                               \
    {                                                                                              \
        return JOIN(as_, VECTOR(float, n))(CONVERT(uint, n, )(bits) << 16);                        \
    }                                                                                              \
    INLINE VECTOR(ushort, n) narrowed_bf16_##n(VECTOR(float, n) value)                             \
    {                                                                                              \
        const VECTOR(uint, n) bits = JOIN(as_, VECTOR(uint, n))(value), quiet = 0x7FC00000u;       \
        const VECTOR(uint, n) rounded = bits + 0x7FFFu + ((bits >> 16) & 1u);                      \
        return CONVERT(ushort, n, )((isnan(value) ? quiet : rounded) >> 16);                       \
    }                                                                                              \
    INLINE VECTOR(float, n) load_bf16_##n(__global const ushort* at)                               \
    {                                                                                              \
        return widened_bf16_##n(READ(ushort, n, at));                                              \
    }                                                                                              \
    INLINE void store_bf16_##n(VECTOR(float, n) value, __global ushort* at)                        \
    {                                                                                              \
        WRITE(ushort, n, at) = narrowed_bf16_##n(value);                                           \
    }
DEFINE_BF16(1)
DEFINE_BF16(2)
DEFINE_BF16(16)

#if COMPUTE_CAPABILITY >= 80
/* In words, as ptx_words.h moves f16. */
INLINE float2 bf16_of(uint word)
{
    return as_float2((uint2)(word << 16, word & 0xFFFF0000u));
}

INLINE uint word_of_bf16(float2 pair)
{
    uint word;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
    return word;
}

INLINE float4 load_bf16_4(__global const ushort* at)
{
    const uint2 words = READ(uint, 2, at);
    return (float4)(bf16_of(words.x), bf16_of(words.y));
}

INLINE float8 load_bf16_8(__global const ushort* at)
{
    const uint4 words = READ(uint, 4, at);
    return (float8)(bf16_of(words.x), bf16_of(words.y), bf16_of(words.z), bf16_of(words.w));
}

INLINE void store_bf16_4(float4 value, __global ushort* at)
{
    WRITE(uint, 2, at) = WORDS_2(word_of_bf16, value);
}

INLINE void store_bf16_8(float8 value, __global ushort* at)
{
    WRITE(uint, 4, at) = WORDS_4(word_of_bf16, value);
}
#else
DEFINE_BF16(4)
DEFINE_BF16(8)
#endif
