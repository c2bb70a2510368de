/* A tile of RESULT_LINES x RESULT_COLUMNS leaves a slab at a time, as pairs of neighbours in a
 * line. With STAGED slabs to put them in, it is stored while the next job runs. Without, each item
 * stores its own results, which suits any type and layout. */
#include "crews.h"

#define RESULT_SLABS ((RESULT_COLUMNS + 63) / 64)
#define SLAB_COLUMNS (RESULT_COLUMNS < 64 ? RESULT_COLUMNS : 64)
/* A last slab that would be partial starts earlier instead. */
#define SLAB_START(slab)                                                                           \
    ((slab) * 64 < RESULT_COLUMNS - SLAB_COLUMNS ? (slab) * 64 : RESULT_COLUMNS - SLAB_COLUMNS)
#define FOR_EACH_SLAB UNROLL_ON_GPU for (int slab = 0; slab < RESULT_SLABS; ++slab)

#if STAGED
#define DECLARE_STAGING                                                                            \
    __local chunk_t staging[STAGED][RESULT_LINES * LINE_CHUNKS] SLABS_ALIGNED;                     \
    uint staged = 0
#define BEGIN_SLAB()                                                                               \
    AWAIT_STORES(STAGED - 1);                                                                      \
    WAIT_FOR_ITEMS(STORING_ITEMS)
#define PUT_PAIR(corner, line, column, pair)                                                       \
    ((__local uint*)&staging[staged][CHUNK_AT(line, (column) / 8)])[(column) % 8 / 2] =            \
        rounded_pair(pair)
#define END_SLAB(corner)                                                                           \
    FENCE_COPIES();                                                                                \
    WAIT_FOR_ITEMS(STORING_ITEMS);                                                                 \
    STORE_BOX(staging[staged], RESULT, corner);                                                    \
    staged = staged + 1 < STAGED ? staged + 1 : 0

#else
INLINE void put_pair(place_t corner, uint line, uint column, float2 pair, BUFFERS)
{
    UNROLL for (int i = 0; i < 2; i += RESULT_WIDTH) {
        const place_t place = place_in(RESULT_VIEW, corner, line, column + i);
        if (line < lines_of(RESULT_VIEW) && lies_in(RESULT_VIEW, place))
#if RESULT_WIDTH == 2
            STORE_VECTOR(2, output, offset_of(RESULT_VIEW, place), pair);
#else
            STORE(output, offset_of(RESULT_VIEW, place), i ? pair.y : pair.x);
#endif
    }
}
#define DECLARE_STAGING
#define BEGIN_SLAB()
#define PUT_PAIR(corner, line, column, pair) put_pair(corner, line, column, pair, PASS_BUFFERS)
#define END_SLAB(corner)
#endif
