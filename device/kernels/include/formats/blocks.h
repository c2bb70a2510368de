/* load_weights for a format of blocks. Its decoder comes first, and gives the 16 weights of a block
 * that start at 16 * part. */
#include "memory.h"

INLINE float16 load_weights(index_t row, index_t k, BUFFERS)
{
    const index_t block = row * (WEIGHT_TERMS / WEIGHT_BLOCK) + (uindex_t)k / WEIGHT_BLOCK;
    return decode(WEIGHT_BUFFER + block * WEIGHT_BLOCK_BYTES, (uindex_t)k % WEIGHT_BLOCK / 16);
}
