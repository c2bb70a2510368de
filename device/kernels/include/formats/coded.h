/* Sixteen weights of a built-in format, before they are multiplied out; see `Coding`. */
#include "codes.h"

/* A weight is scale * (code - CODE_ZERO), where `shift` is added with HAS_OFFSETS, and is taken from
 * the code with HAS_ZERO_POINTS. */
typedef struct {
    uint4 codes;
    float scale, shift;
} coded_t;

INLINE coded_t coded(uint4 codes, float scale, float shift)
{
    const coded_t piece = {codes, scale, shift};
    return piece;
}

INLINE float16 values_of(coded_t piece)
{
#if HAS_OFFSETS
    return piece.scale * centred(piece.codes, CODE_ZERO) + piece.shift;
#elif PACKED_ZEROS_BYTES
    return piece.scale * centred(piece.codes, (int)piece.shift);
#elif HAS_ZERO_POINTS
    return piece.scale * (centred(piece.codes, 0) - piece.shift);
#else
    return piece.scale * centred(piece.codes, CODE_ZERO);
#endif
}

INLINE coded_t load_codes(index_t row, index_t k, BUFFERS);

INLINE float16 load_weights(index_t row, index_t k, BUFFERS)
{
    return values_of(load_codes(row, k, PASS_BUFFERS));
}
