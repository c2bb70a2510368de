/* The rows that read one head of the cache are counted with the group's heads fastest. A block of
 * BLOCK_ROWS of them shares its reads of keys and values, and has nearly one band. See rows.py. */
#include "../reduction/teams.h"
#include "logits.h"

/* One number for each of SET_WIDTH rows. */
typedef union {
    per_set_t all;
    float of[SET_WIDTH];
} rows_t;

#define FOR_EACH_ROW UNROLL for (int r = 0; r < SET_WIDTH; ++r)

/* `cache` counts the cache's heads through the batch. A surplus row repeats the last one. */
INLINE row_t row_of(index_t cache, index_t number)
{
    number = min(number, (index_t)CACHE_ROWS - 1);
    const row_t row = {cache / CACHE_HEADS, cache % CACHE_HEADS * GROUP + number % GROUP,
                       number / GROUP};
    return row;
}

/* The keys that any row of a block sees. */
INLINE band_t band_of_block(index_t cache, index_t block, BUFFERS)
{
    band_t band = band_of(row_of(cache, block * BLOCK_ROWS), PASS_BUFFERS);
    band.stop = band_of(row_of(cache, (block + 1) * BLOCK_ROWS - 1), PASS_BUFFERS).stop;
    return band;
}

#define LOAD_CACHE(width, buffer, AT, cache, key, column)                                          \
    LOAD_REAL(width, buffer, AT((cache) / CACHE_HEADS, (cache) % CACHE_HEADS, 0, key, column))

/* With barriers, a CPU's compiler keeps a lone item's variables in memory. */
#if GROUP_SIZE > 1
#define WAIT_FOR_GROUP barrier(CLK_LOCAL_MEM_FENCE)
#else
#define WAIT_FOR_GROUP
#endif
