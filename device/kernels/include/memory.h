/* Loads and stores of any buffer, whatever its dtype. Offsets count elements.
 *
 * Floats load as float and store from float, so f16 needs no cl_khr_fp16. A vector's offset must be
 * a multiple of its width. Width 1 is a scalar. */
#include "common.h"

#define VECTOR(type, width) JOIN(type, JOIN(WIDTH_SUFFIX_, width))
#define WIDTH_SUFFIX_1
#define WIDTH_SUFFIX_2 2
#define WIDTH_SUFFIX_4 4
#define WIDTH_SUFFIX_8 8
#define WIDTH_SUFFIX_16 16

#define LOAD_VECTOR(width, buffer, offset) JOIN(LOAD_, DTYPE_OF_##buffer)(width, buffer + (offset))
#define STORE_VECTOR(width, buffer, offset, value)                                                 \
    JOIN(STORE_, DTYPE_OF_##buffer)(width, buffer + (offset), (value))
#define LOAD(buffer, offset) LOAD_VECTOR(1, buffer, offset)
#define STORE(buffer, offset, value) STORE_VECTOR(1, buffer, offset, value)
/* As floats, whatever the dtype. */
#define LOAD_REAL(width, buffer, offset) CONVERT(float, width, )(LOAD_VECTOR(width, buffer, offset))

/* A cast, unlike vloadn, tells the compiler that the address is aligned. */
#define READ(type, width, at) (*(__global const VECTOR(type, width)*)(at))
#define WRITE(type, width, at) (*(__global VECTOR(type, width)*)(at))
#define CONVERT(type, width, mode) JOIN(JOIN(convert_, VECTOR(type, width)), mode)

#define LOAD_f32(width, at) READ(float, width, at)
#define LOAD_i32(width, at) READ(int, width, at)
#define LOAD_i8(width, at) CONVERT(int, width, )(READ(char, width, at))
#define LOAD_u8(width, at) CONVERT(int, width, )(READ(uchar, width, at))
#define LOAD_f16(width, at) JOIN(load_halves_, width)(at)

#define STORE_f32(width, at, value) (WRITE(float, width, at) = value)
#define STORE_i32(width, at, value) (WRITE(int, width, at) = CONVERT(int, width, )(value))
#define STORE_f16(width, at, value) JOIN(store_halves_, width)(value, at)
/* 8-bit stores truncate and saturate, and write 0 for NaN. */
#define STORE_i8(width, at, value) JOIN(STORE_BYTES_, width)(char, width, at, value)
#define STORE_u8(width, at, value) JOIN(STORE_BYTES_, width)(uchar, width, at, value)
#define STORE_BYTES_1 STORE_8_BITS
#define STORE_BYTES_2 STORE_8_BITS
#define STORE_BYTES_4 STORE_8_BITS
#define STORE_8_BITS(type, width, at, value)                                                       \
    do {                                                                                           \
        const VECTOR(float, width) real = value, zero = 0.0f;                                      \
        WRITE(type, width, at) = CONVERT(type, width, _sat)(isnan(real) ? zero : real);            \
    } while (0)

#define load_halves_1(at) vload_half(0, at)
#define store_halves_1(value, at) vstore_half_rte(value, 0, at)

/* Vectors of halves move as ushorts, because NVIDIA splits vloada_halfn into 2-byte accesses. */
#define DEFINE_HALF_VECTOR(n)                                                                      \
    INLINE float##n load_halves_##n(__global const half* at)                                       \
    {                                                                                              \
        const ushort##n bits = READ(ushort, n, at);                                                \
        return vload_half##n(0, (__private const half*)&bits);                                     \
    }                                                                                              \
    INLINE void store_halves_##n(float##n value, __global half* at)                                \
    {                                                                                              \
        ushort##n bits;                                                                            \
        vstore_half##n##_rte(value, 0, (__private half*)&bits);                                    \
        WRITE(ushort, n, at) = bits;                                                               \
    }
DEFINE_HALF_VECTOR(2)
DEFINE_HALF_VECTOR(16)

#if COMPUTE_CAPABILITY >= 80
#include "ptx_words.h"
#else
DEFINE_HALF_VECTOR(4)
DEFINE_HALF_VECTOR(8)
#define STORE_BYTES_8 STORE_8_BITS
#define STORE_BYTES_16 STORE_8_BITS
#endif
