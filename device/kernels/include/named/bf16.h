/* bf16 is the upper half of a float, and is kept in a ushort. */
#include "memory.h"

#define LOAD_bf16(width, at) JOIN(widened_bf16_, width)(READ(ushort, width, at))
#define STORE_bf16(width, at, value) (WRITE(ushort, width, at) = JOIN(narrowed_bf16_, width)(value))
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
    }
DEFINE_BF16(1)
DEFINE_BF16(2)
DEFINE_BF16(4)
DEFINE_BF16(8)
DEFINE_BF16(16)
