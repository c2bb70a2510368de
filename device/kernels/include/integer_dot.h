/* add_dots_N(sums, data, weights) adds to each of N sums the dot product of the four input bytes in
 * `data` with the four signed bytes in its word of `weights`. INTEGER_DOT names the instruction. */
#include "memory.h"

#define DOT_KHRONOS 1
#define DOT_PTX 2
#define UNSIGNED_u8 1
#define UNSIGNED_INPUT JOIN(UNSIGNED_, DTYPE_OF_input)

#if JOIN(DOT_, INTEGER_DOT)
INLINE int add_dots_1(int sum, uint data, uint weights)
{
#if JOIN(DOT_, INTEGER_DOT) == DOT_KHRONOS && UNSIGNED_INPUT
    sum += dot_4x8packed_us_int(data, weights);
#elif JOIN(DOT_, INTEGER_DOT) == DOT_KHRONOS
    sum += dot_4x8packed_ss_int(data, weights);
#elif UNSIGNED_INPUT
    __asm__("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(data), "r"(weights));
#else
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(data), "r"(weights));
#endif
    return sum;
}

#define DEFINE_DOTS(n, half_of_n)                                                                  \
    INLINE int##n add_dots_##n(int##n sums, uint data, uint##n weights)                            \
    {                                                                                              \
        return (int##n)(add_dots_##half_of_n(sums.lo, data, weights.lo),                           \
                        add_dots_##half_of_n(sums.hi, data, weights.hi));                          \
    }

#else
#if UNSIGNED_INPUT
#define INPUT_BYTE(data, i) ((int)(uchar)((data) >> 8 * (i)))
#else
#define INPUT_BYTE(data, i) (as_int((data) << (24 - 8 * (i))) >> 24)
#endif

#define DEFINE_DOTS(n, half_of_n)                                                                  \
    INLINE int##n add_dots_##n(int##n sums, uint data, uint##n weights)                            \
    {                                                                                              \
        UNROLL for (int i = 0; i < 4; ++i)                                                         \
            sums += INPUT_BYTE(data, i) * (as_int##n(weights << (24 - 8 * i)) >> 24);              \
        return sums;                                                                               \
    }
#endif

DEFINE_DOTS(2, 1)
DEFINE_DOTS(4, 2)
DEFINE_DOTS(8, 4)
DEFINE_DOTS(16, 8)
