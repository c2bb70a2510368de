/* For memory.h. NVIDIA's compiler moves at most four components at once, so longer vectors of small
 * types are packed into words. */

INLINE float2 halves_of(uint word)
{
    float low, high;
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
            : "=f"(low), "=f"(high) : "r"(word));
    return (float2)(low, high);
}

INLINE uint word_of_halves(float2 pair)
{
    uint word;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
    return word;
}

INLINE float4 load_halves_4(__global const half* at)
{
    const uint2 words = READ(uint, 2, at);
    return (float4)(halves_of(words.x), halves_of(words.y));
}

INLINE float8 load_halves_8(__global const half* at)
{
    const uint4 words = READ(uint, 4, at);
    return (float8)(halves_of(words.x), halves_of(words.y), halves_of(words.z), halves_of(words.w));
}

#define WORDS_2(word_of, v) (uint2)(word_of((v).lo), word_of((v).hi))
#define WORDS_4(word_of, v) (uint4)(WORDS_2(word_of, (v).lo), WORDS_2(word_of, (v).hi))

INLINE void store_halves_4(float4 value, __global half* at)
{
    WRITE(uint, 2, at) = WORDS_2(word_of_halves, value);
}

INLINE void store_halves_8(float8 value, __global half* at)
{
    WRITE(uint, 4, at) = WORDS_4(word_of_halves, value);
}

/* PTX converts a float to an int with saturation, and NaN to 0. */
#define DEFINE_BYTE_STORES(type, ptx_type)                                                         \
    INLINE uint word_of_##type(float4 v)                                                           \
    {                                                                                              \
        uint word;                                                                                 \
        __asm__("{.reg .s32 x, y, z, w; cvt.rzi.s32.f32 x, %1; cvt.rzi.s32.f32 y, %2;"             \
                " cvt.rzi.s32.f32 z, %3; cvt.rzi.s32.f32 w, %4;"                                   \
                " cvt.pack.sat." ptx_type ".s32.b32 z, w, z, 0;"                                   \
                " cvt.pack.sat." ptx_type ".s32.b32 %0, y, x, z;}"                                 \
                : "=r"(word) : "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w));                            \
        return word;                                                                               \
    }                                                                                              \
    INLINE void store_##type##s_8(float8 value, __global type* at)                                 \
    {                                                                                              \
        WRITE(uint, 2, at) = WORDS_2(word_of_##type, value);                                       \
    }                                                                                              \
    INLINE void store_##type##s_16(float16 value, __global type* at)                               \
    {                                                                                              \
        WRITE(uint, 4, at) = WORDS_4(word_of_##type, value);                                       \
    }
DEFINE_BYTE_STORES(char, "s8")
DEFINE_BYTE_STORES(uchar, "u8")
#define STORE_BYTES_8(type, width, at, value) store_##type##s_8(value, at)
#define STORE_BYTES_16(type, width, at, value) store_##type##s_16(value, at)
