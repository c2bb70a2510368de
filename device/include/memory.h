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

/* A cast, unlike vloadn, tells the compiler that the address is aligned. */
#define READ(type, width, at) (*(__global const VECTOR(type, width)*)(at))
#define WRITE(type, width, at) (*(__global VECTOR(type, width)*)(at))
#define CONVERT(type, width, mode) JOIN(JOIN(convert_, VECTOR(type, width)), mode)

#define LOAD_f32(width, at) READ(float, width, at)
#define LOAD_i32(width, at) READ(int, width, at)
#define LOAD_i8(width, at) CONVERT(int, width, )(READ(char, width, at))
#define LOAD_u8(width, at) CONVERT(int, width, )(READ(uchar, width, at))
#define LOAD_f16(width, at) JOIN(HALF_LOAD_, width)(0, at)

#define STORE_f32(width, at, value) (WRITE(float, width, at) = value)
#define STORE_i32(width, at, value) (WRITE(int, width, at) = CONVERT(int, width, )(value))
#define STORE_f16(width, at, value) JOIN(HALF_STORE_, width)(value, 0, at)
/* 8-bit stores truncate and saturate, and write 0 for NaN. */
#define STORE_i8(width, at, value) STORE_8_BITS(char, width, at, value)
#define STORE_u8(width, at, value) STORE_8_BITS(uchar, width, at, value)
#define STORE_8_BITS(type, width, at, value)                                                       \
    do {                                                                                           \
        const VECTOR(float, width) real = value, zero = 0.0f;                                      \
        WRITE(type, width, at) = CONVERT(type, width, _sat)(isnan(real) ? zero : real);            \
    } while (0)

#define HALF_LOAD_1 vload_half
#define HALF_LOAD_2 vloada_half2
#define HALF_LOAD_4 vloada_half4
#define HALF_LOAD_8 vloada_half8
#define HALF_LOAD_16 vloada_half16
#define HALF_STORE_1 vstore_half_rte
#define HALF_STORE_2 vstorea_half2_rte
#define HALF_STORE_4 vstorea_half4_rte
#define HALF_STORE_8 vstorea_half8_rte
#define HALF_STORE_16 vstorea_half16_rte
