/* Coded weights in panels of 16 outputs, one for each component of a vector; see panels.py. */
#include "products.h"

#define LONE_KERNEL(name) GROUP_OF(1) VECTORISED(float16) KERNEL(name)

/* A run is 32 terms, whose codes lie end to end in CODE_BITS words. */
#define CODES_AT(panel, run) (((panel) * RUNS + (run)) * (16 * CODE_BITS))
/* Of the numbers that `size` terms share. */
#define SHARED_AT(panel, k, size)                                                                  \
    (16 * ((panel) * ((32 * RUNS + size - 1) / size) + (index_t)((uindex_t)(k) / size)))

typedef union {
    float16 all;
    float of[16];
} floats_t;

typedef union {
    uint16 all;
    uint of[16];
} words_t;

/* `kind` is `scale` or `shift`. The K formats keep theirs as the file does, which saves a quarter
 * of the bytes: as small whole multiples of a unit in f16, of which each block has one. */
#ifdef scale_UNIT_BYTE
#define STORE_SHARED(kind, panel, row, k, c, value)                                                \
    do {                                                                                           \
        const float unit = half_at(BLOCK_OF(row, k) + kind##_UNIT_BYTE);                           \
        STORE(kind##_units, SHARED_AT(panel, k, WEIGHT_BLOCK) + c, unit);                          \
        STORE(kind##_panels, SHARED_AT(panel, k, CODE_GROUP) + c, rint(value / unit));             \
    } while (0)
#define LOAD_SHARED(kind, panel, k)                                                                \
    (LOAD_REAL(16, kind##_units, SHARED_AT(panel, k, WEIGHT_BLOCK)) *                              \
     LOAD_REAL(16, kind##_panels, SHARED_AT(panel, k, CODE_GROUP)))
#else
#define STORE_SHARED(kind, panel, row, k, c, value)                                                \
    STORE(kind##_panels, SHARED_AT(panel, k, CODE_GROUP) + c, value)
#define LOAD_SHARED(kind, panel, k) LOAD_REAL(16, kind##_panels, SHARED_AT(panel, k, CODE_GROUP))
#endif

LONE_KERNEL(pack_panels)(BUFFERS)
{
    const index_t panel = get_group_id(0), matrix = panel / PANELS, first = panel % PANELS * 16;
    NO_UNROLL for (index_t run = 0; run < RUNS; ++run) {
        words_t bytes[8];
        NO_UNROLL for (int side = 0; side < 2; ++side)
            NO_UNROLL for (int c = 0; c < 16; ++c) {
                /* The last column, and a row's last piece, stand in for those past the end. */
                const index_t row = matrix * COLUMNS + min(first + c, (index_t)COLUMNS - 1);
                const index_t k = 32 * run + 16 * side, last = (WEIGHT_TERMS - 1) / 16 * 16;
                const coded_t piece = load_codes(row, min(k, last), PASS_BUFFERS);
                bytes[4 * side].of[c] = piece.codes.x;
                bytes[4 * side + 1].of[c] = piece.codes.y;
                bytes[4 * side + 2].of[c] = piece.codes.z;
                bytes[4 * side + 3].of[c] = piece.codes.w;
                if (k % CODE_GROUP == 0) {
                    STORE_SHARED(scale, panel, row, k, c, piece.scale);
#if HAS_OFFSETS || HAS_ZERO_POINTS
                    STORE_SHARED(shift, panel, row, k, c, piece.shift);
#endif
                }
            }
        __global uint16* words = (__global uint16*)(code_panels + CODES_AT(panel, run));
        uint16 word = 0;
        NO_UNROLL for (uint i = 0; i < 32; ++i) {
            const uint16 code = bytes[i / 4].all >> i % 4 * 8 & 255u;
            const uint place = i * CODE_BITS % 32;
            word |= code << place;
            if (place + CODE_BITS >= 32) {
                *words++ = word;
                word = code >> (32 - place);
            }
        }
    }
}

#define EXPONENT_BITS 0x7F800000u

/* One shift brings this many codes into the fraction of a float. */
#define WINDOW ((15 + CODE_BITS) / CODE_BITS)
/* Windows start anew with every 16 codes, so that all spans have the same places. */
#define PLACE(i) ((i) % 16 % WINDOW * CODE_BITS)

/* Code i of a run stays at its PLACE in its window, so it needs no shift of its own, and it becomes
 * a float without a conversion. */
INLINE float16 code_of(__global const uint16* words, uint i)
{
    const uint start = i * CODE_BITS - PLACE(i), mask = ((1u << CODE_BITS) - 1) << PLACE(i);
    uint16 window = words[start / 32] >> start % 32;
    if (start % 32 + PLACE(i) + CODE_BITS > 32)
        window |= words[start / 32 + 1] << (32 - start % 32);
#if DENORMAL_CODES
    /* Its bits alone are the denormal code * 2^(PLACE - 149). The inputs make up for that power. */
    return as_float16(window & mask);
#else
    /* This is code - CODE_ZERO. The exponent gives the code's lowest bit the value 1, and with all
     * its bits set once for the window, one mask cuts out both. */
    const uint exponent = (127 + 23 - PLACE(i)) << 23;
    window |= EXPONENT_BITS;
    return as_float16(window & (mask | exponent)) - (as_float(exponent) + CODE_ZERO);
#endif
}
