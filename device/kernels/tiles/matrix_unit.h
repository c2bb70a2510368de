/* Multiplies tiles that lie in local memory. MATRIX_UNIT says with what: WGMMA or MMA, which are
 * NVIDIA's tensor cores, or NONE, which is plain OpenCL C with the same layout of tiles and sums.
 *
 * A tile has a line of 128 bytes, or 8 chunks, for each row of the source or column of the weights.
 * A crew of 128 work items multiplies BLOCKS blocks of 64 rows by all PANEL columns. */
#include "memory.h"

#define UNIT_MMA 1
#define UNIT_WGMMA 2
#define UNIT JOIN(UNIT_, MATRIX_UNIT)

typedef uint4 chunk_t;
#define LINE_CHUNKS 8
/* Each line has its chunks in another order, so that eight lines never meet in one bank. */
#define SWIZZLED(line, chunk) ((chunk) ^ ((line) % 8))
#define CHUNK_AT(line, chunk) ((line) * LINE_CHUNKS + SWIZZLED(line, chunk))

/* An item's sums lie in two rows of each block, and in two of every eight lines of the weights. */
#define BLOCK_SUMS (PANEL / 2)
#define BLOCK_LINE(item, block) (((item) / 128 * BLOCKS + (block)) * 64)
#define WARP_LINE(item, block) (BLOCK_LINE(item, block) + (item) / 32 % 4 * 16)
#define SOURCE_LINE(item, block, sum) (WARP_LINE(item, block) + (item) % 32 / 4 + (sum) / 2 % 2 * 8)
#define WEIGHTS_LINE(item, sum) ((sum) / 4 * 8 + (item) % 4 * 2 + (sum) % 2)

typedef sum_t block_sums_t[BLOCK_SUMS];
#define FOR_EACH_BLOCK UNROLL_ON_GPU for (int block = 0; block < BLOCKS; ++block)
#define FOR_EACH_SUM FOR_EACH_BLOCK UNROLL_ON_GPU for (int sum = 0; sum < BLOCK_SUMS; ++sum)

#if UNIT
#include "tensor_cores.h"
#else
#define END_COPIES()
#define AWAIT_COPIES(unfinished)
#define AWAIT_PRODUCTS(unfinished)
#define CLAIM_SUMS(sums)

INLINE void copy_chunk(__local chunk_t* to, __global const chunk_t* from, bool exists)
{
    *to = exists ? *from : (chunk_t)0;
}

#define TERMS_f16(chunk) vload_half8(0, (__local const half*)(chunk))
#define TERMS_i8(chunk) convert_int16(as_char16(*(chunk)))
#define TERMS_u8(chunk) convert_int16(as_uchar16(*(chunk)))

INLINE void multiply(block_sums_t* sums, __local const chunk_t* source, __local const chunk_t* weights)
{
    const uint item = get_local_id(0);
    FOR_EACH_SUM {
        VECTOR(SUM_TYPE, CHUNK_TERMS) products = 0;
        NO_UNROLL for (int chunk = 0; chunk < LINE_CHUNKS; ++chunk)
            products +=
                JOIN(TERMS_, SOURCE_DTYPE)(source + CHUNK_AT(SOURCE_LINE(item, block, sum), chunk)) *
                JOIN(TERMS_, DTYPE_OF_packed)(weights + CHUNK_AT(WEIGHTS_LINE(item, sum), chunk));
        sums[block][sum] += FOLD(CHUNK_TERMS, ADD, products);
    }
}
#endif
