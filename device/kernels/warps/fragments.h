/* A warp multiplies 16 lines by 8, over 16 terms. Its lanes are eight quads. Of the 16 lines, quad
 * q holds q and q + 8; of the 8, it holds q. Member m of a quad has the terms 2m, 2m + 1, 2m + 8
 * and 2m + 9, two in a word, and gets the sums of its quad's lines with the lines 2m and 2m + 1.
 *
 * With HAS_MMA that is NVIDIA's instruction. Without, lanes meet in `exchange`, so every item of
 * the work-group must take part. */
#include "memory.h"

#define ITEM ((uint)get_local_id(0))
#define QUAD (ITEM % 32 / 4)
#define MEMBER (ITEM % 4)

/* Sixteen bytes, or eight terms. */
typedef uint4 chunk_t;

#if HAS_MMA
#if IS_BF16
#define PTX_TYPE "bf16"
#else
#define PTX_TYPE "f16"
#endif
#define DECLARE_EXCHANGE(items)

INLINE uint rounded_pair(float2 values)
{
    uint pair;
    __asm__("cvt.rn." PTX_TYPE "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(values.y), "f"(values.x));
    return pair;
}

INLINE uint fma_pairs(uint a, uint b, uint c)
{
    __asm__("fma.rn." PTX_TYPE "x2 %0, %1, %2, %3;" : "=r"(a) : "r"(a), "r"(b), "r"(c));
    return a;
}

INLINE void mma(float* sums, uint4 a, uint2 b)
{
    __asm__("mma.sync.aligned.m16n8k16.row.col.f32." PTX_TYPE "." PTX_TYPE ".f32"
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}
#define MULTIPLY_FRAGMENTS mma

/* The value of the lane whose number differs in that bit. */
INLINE float of_other_lane(float value, int bit)
{
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(bit));
    return value;
}
#define COMBINE_IN_QUAD(combine, pair)                                                             \
    UNROLL for (int bit = 1; bit < 4; bit *= 2) {                                                  \
        const float2 other = (float2)(of_other_lane(pair.x, bit), of_other_lane(pair.y, bit));     \
        pair = combine(pair, other);                                                               \
    }

#define PREFETCH(at) __asm__ volatile("prefetch.global.L1 [%0];" ::"l"(at))

#else
#define DECLARE_EXCHANGE(items) __local uint4 exchange[items]
#define PREFETCH(at)

#if IS_BF16
#define rounded_pair(values) as_uint(narrowed_bf16_2(values))
#define widened_pair(pair) widened_bf16_2(as_ushort2(pair))
#define widened_line widened_bf16_16
#else
INLINE uint rounded_pair(float2 values)
{
    uint pair;
    vstore_half2_rte(values, 0, (__private half*)&pair);
    return pair;
}

INLINE float2 widened_pair(uint pair)
{
    return vload_half2(0, (__private const half*)&pair);
}

INLINE float16 widened_line(ushort16 terms)
{
    return vload_half16(0, (__private const half*)&terms);
}
#endif

INLINE uint fma_pairs(uint a, uint b, uint c)
{
    return rounded_pair(widened_pair(a) * widened_pair(b) + widened_pair(c));
}

INLINE void publish(__local uint4* exchange, uint4 words)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    exchange[ITEM] = words;
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* The 16 terms of the first or the second line that a quad of this warp has published. */
INLINE float16 read_line(__local const uint4* exchange, uint quad, uint second)
{
    __local const uint* words = (__local const uint*)(exchange + ITEM / 32 * 32 + 4 * quad);
    uint pairs[8];
    UNROLL for (uint pair = 0; pair < 8; ++pair)
        pairs[pair] = words[pair % 4 * 4 + pair / 4 * 2 + second];
    return widened_line(vload16(0, (const ushort*)pairs));
}

/* Of a and b, each with c and then with d. */
INLINE float4 sums_of_products(float16 a, float16 b, float16 c, float16 d)
{
    const float16 ac = a * c, ad = a * d, bc = b * c, bd = b * d;
    return (float4)(FOLD(16, ADD, ac), FOLD(16, ADD, ad), FOLD(16, ADD, bc), FOLD(16, ADD, bd));
}

INLINE void multiply_fragments(float* sums, uint4 a, uint2 b, __local uint4* exchange)
{
    publish(exchange, a);
    const float16 first = read_line(exchange, QUAD, 0), second = read_line(exchange, QUAD, 1);
    publish(exchange, b.xxyy);
    const float4 products = sums_of_products(first, second, read_line(exchange, 2 * MEMBER, 0),
                                             read_line(exchange, 2 * MEMBER + 1, 0));
    vstore4(vload4(0, sums) + products, 0, sums);
}
#define MULTIPLY_FRAGMENTS(sums, a, b) multiply_fragments(sums, a, b, exchange)

#define OF_MEMBER(member) as_float4(exchange[ITEM - MEMBER + member]).lo
#define COMBINE_IN_QUAD(combine, pair)                                                             \
    publish(exchange, as_uint4(pair.xyxy));                                                        \
    pair = combine(combine(OF_MEMBER(0), OF_MEMBER(1)), combine(OF_MEMBER(2), OF_MEMBER(3)))
#endif

/* A word with one half of each of two others. */
INLINE uint halves_joined(uint low, uint high, bool upper)
{
#if HAS_MMA
    if (upper)
        __asm__("{.reg .b16 a, b, c; mov.b32 {c, a}, %1; mov.b32 {c, b}, %2; mov.b32 %0, {a, b};}"
                : "=r"(low) : "r"(low), "r"(high));
    else
        __asm__("{.reg .b16 a, b, c; mov.b32 {a, c}, %1; mov.b32 {b, c}, %2; mov.b32 %0, {a, b};}"
                : "=r"(low) : "r"(low), "r"(high));
    return low;
#else
    return upper ? low >> 16 | (high & 0xFFFF0000u) : (low & 0xFFFFu) | high << 16;
#endif
}
