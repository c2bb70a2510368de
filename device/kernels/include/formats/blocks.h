/* For a format of blocks. Its decoder comes first, and gives the 16 weights of a block that start at
 * 16 * part: a built-in format's as codes, and a plugin's as floats. */
#include "memory.h"

#define BLOCK_OF(row, k)                                                                           \
    (WEIGHT_BUFFER + (row * (WEIGHT_TERMS / WEIGHT_BLOCK) + (uindex_t)k / WEIGHT_BLOCK) * WEIGHT_BLOCK_BYTES)
#define PART_OF(k) ((uindex_t)k % WEIGHT_BLOCK / 16)

#ifdef CODE_BITS
INLINE coded_t load_codes(index_t row, index_t k, BUFFERS)
{
    return codes_of(BLOCK_OF(row, k), PART_OF(k));
}
#else
INLINE float16 load_weights(index_t row, index_t k, BUFFERS)
{
    return decode(BLOCK_OF(row, k), PART_OF(k));
}
#endif
