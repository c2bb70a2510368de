/* For tensor_streams.cl: a lane's share of one step of the weights, in each way that they may lie.
 *
 * CHUNK_TERM is the first term of each of a member's two chunks, and COLUMN_OF is the column of
 * each of a quad's two lines. Columns past the end repeat earlier ones, and terms past it are
 * zeros. */

/* Weights are read once, so they need not displace the rows from the nearest cache. */
INLINE chunk_t load_once(__global const void* at, bool exists)
{
    chunk_t chunk = 0;
#if HAS_MMA
    uint x = 0, y = 0, z = 0, w = 0;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p, %5, 0;"
                     " @p ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];}"
                     : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
                     : "l"(at), "r"((uint)(IS_WHOLE || exists)));
    chunk = (chunk_t)(x, y, z, w);
#else
    if (exists)
        chunk = READ(uint, 4, at);
#endif
    return chunk;
}

#define FACTOR_AT(column, k)                                                                       \
    (FACTOR_BUFFER + FACTOR_ORIGIN + WEIGHTS_GROUP(group) + WEIGHTS_COLUMN(column) +               \
     WEIGHTS_DEPTH(k))

#ifdef CODE_BITS
/* All of a member's terms then have one scale. */
#define CHUNK_TERM(member, chunk) (16 * (member) + 8 * (chunk))
#define TERM_OF(member, fragment, i) (16 * (member) + 4 * (fragment) + (i))
#define COLUMN_OF(block, line) (16 * (block) + 2 * QUAD + (line))
#include "packed_codes.h"

typedef struct {
    chunk_t codes[BLOCKS][CODE_CHUNKS];
    scales_t scales[BLOCKS];
} weights_t;

INLINE void load_factors(weights_t* to, index_t group, index_t panel, index_t k, index_t end_k,
                         BUFFERS)
{
    FOR_EACH_BLOCK {
        __global const chunk_t* chunks = (__global const chunk_t*)packed +
            FIRST_CHUNK(panel, (uindex_t)k / 64) + block * BLOCK_CHUNKS;
        UNROLL for (int chunk = 0; chunk < CODE_CHUNKS; ++chunk)
            to->codes[block][chunk] = load_once(chunks + 32 * chunk + ITEM % 32, k < end_k);
        __global const scales_t* scales = (__global const scales_t*)(chunks + 32 * CODE_CHUNKS);
        to->scales[block] =
            IS_WHOLE || k < end_k ? scales[SCALES_PLACE(QUAD, 16 * MEMBER)] : (scales_t)0;
    }
}

INLINE uint4 fragment_of(const weights_t* held, int block, int fragment)
{
    return decoded_fragment(held->codes[block], held->scales[block], fragment);
}

#elif ALONG_COLUMNS
/* A chunk holds a quad's eight columns of four blocks, and a pair of terms takes two chunks. */
#define CHUNK_TERM(member, chunk) (32 * (chunk) + 8 * (member))
#define COLUMN_OF(block, line) (8 * QUAD + 2 * (block) + (line))

typedef struct {
    chunk_t terms[16];
} weights_t;

INLINE void load_factors(weights_t* to, index_t group, index_t panel, index_t k, index_t end_k,
                         BUFFERS)
{
    const index_t column = min(panel * TILE_COLUMNS + (index_t)(8 * QUAD), (index_t)COLUMNS - 8);
    UNROLL_ON_GPU for (int i = 0; i < 16; ++i) {
        const index_t term = k + CHUNK_TERM(MEMBER, i / 8) + i % 8;
        to->terms[i] = load_once(FACTOR_AT(column, term), term < end_k);
    }
}

INLINE uint4 fragment_of(const weights_t* held, int block, int fragment)
{
    const uint* words = (const uint*)(held->terms + 4 * fragment) + block;
    return (uint4)(halves_joined(words[0], words[4], false),
                   halves_joined(words[0], words[4], true),
                   halves_joined(words[8], words[12], false),
                   halves_joined(words[8], words[12], true));
}

#else
#define CHUNK_TERM(member, chunk) (32 * (chunk) + 8 * (member))
#define COLUMN_OF(block, line) (16 * (block) + QUAD + 8 * (line))

typedef struct {
    chunk_t lines[BLOCKS][2][2];
} weights_t;

INLINE void load_factors(weights_t* to, index_t group, index_t panel, index_t k, index_t end_k,
                         BUFFERS)
{
    FOR_EACH_BLOCK UNROLL_ON_GPU for (int i = 0; i < 4; ++i) {
        const index_t column =
            min(panel * TILE_COLUMNS + (index_t)COLUMN_OF(block, i / 2), (index_t)COLUMNS - 1);
        const index_t term = k + CHUNK_TERM(MEMBER, i % 2);
        to->lines[block][i / 2][i % 2] = load_once(FACTOR_AT(column, term), term < end_k);
    }
}

INLINE uint4 fragment_of(const weights_t* held, int block, int fragment)
{
    const chunk_t first = held->lines[block][0][fragment / 2];
    const chunk_t second = held->lines[block][1][fragment / 2];
    return fragment % 2 ? (uint4)(first.z, second.z, first.w, second.w)
                        : (uint4)(first.x, second.x, first.y, second.y);
}
#endif
