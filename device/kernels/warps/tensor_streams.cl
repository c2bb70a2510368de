/* For a few rows. The weights go from memory straight into fragments, as the side of 16 lines, and
 * the rows are the side of 8. The WARPS warps of a work-group share the steps of 16 * BLOCKS
 * columns. The terms of a sum may come in any order, so each lane takes whole chunks of both
 * operands. */
#include "layer_output.h"
#include "slices.h"

#define OFFSET_IN(target, group, row, column)                                                      \
    (target##_GROUP(group) + target##_ROW(row) + target##_COLUMN(column))
#define OCTETS ((ROWS + 7) / 8)
#define TILE_COLUMNS (16 * BLOCKS)
#define TILE_SUMS (ROWS * TILE_COLUMNS)
#define PANELS ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define TILES (GROUPS * PANELS)
#define FOR_EACH_BLOCK UNROLL_ON_GPU for (int block = 0; block < BLOCKS; ++block)
#define FOR_EACH_OCTET UNROLL_ON_GPU for (int octet = 0; octet < OCTETS; ++octet)
#define FOR_EACH_STEP UNROLL_ON_GPU for (int n = 0; n < BURST; ++n)
/* Whether no step of any warp lies past the end of its slice or of the sum. */
#define IS_WHOLE (SLICES * TURNS * WARPS * BURST * 64 == DEPTH)

/* The compiler must not see that there is one turn. It would move each load down to its use, or
 * decode all the weights at once. */
#define OPAQUE_TURNS (TURNS + (index_t)get_group_id(1))

#include "streamed_weights.h"

INLINE chunk_t load_inputs(index_t group, index_t row, index_t k, index_t end_k, BUFFERS)
{
    __global const ushort* terms =
        (__global const ushort*)SOURCE_BUFFER + SOURCE_ORIGIN + SOURCE_GROUP(group) +
            SOURCE_ROW(row);
#if SOURCE_RUNS
    return IS_WHOLE || k < end_k ? READ(uint, 4, terms + SOURCE_DEPTH(k)) : (chunk_t)0;
#else
    uint words[4] = {0, 0, 0, 0};
    UNROLL_ON_GPU for (int i = 0; i < 8; ++i)
        if (k + i < end_k)
            words[i / 2] |= (uint)terms[SOURCE_DEPTH(k + i)] << i % 2 * 16;
    return (chunk_t)(words[0], words[1], words[2], words[3]);
#endif
}

GROUP_OF(STORING_ITEMS) VECTORISED(int4)
KERNEL(KERNEL_NAME)(BUFFERS)
{
    DECLARE_EXCHANGE(STORING_ITEMS);
    __local float partial[WARPS][ROWS][TILE_COLUMNS + 4];
    const uint warp = ITEM / 32;
    const uint tile = get_group_id(0) % TILES, panel = tile % PANELS, group = tile / PANELS;
    const index_t first_column = (index_t)panel * TILE_COLUMNS;
#ifdef BIAS_SIZE
    if (ITEM < BLOCKS && first_column + 16 * ITEM < COLUMNS)
        PREFETCH(bias + OFFSET_IN(BIAS, group, 0, first_column + 16 * ITEM));
#endif

    FETCH_COUNTER(tile);

    uint slice = get_group_id(0) / TILES;
    NO_UNROLL do {
        const index_t end_k = min((index_t)(slice + 1) * SLICE_STEPS * 64, (index_t)DEPTH);
        float sums[BLOCKS][OCTETS][4];
        FOR_EACH_BLOCK FOR_EACH_OCTET UNROLL for (int i = 0; i < 4; ++i)
            sums[block][octet][i] = 0.0f;

        /* BURST steps are always on their way. Rows past the end repeat the last, and are not
         * stored. */
        weights_t factors[BURST];
        chunk_t inputs[BURST][OCTETS][2];
#define LOAD_STEP(turn, n)                                                                         \
    const index_t k = ((index_t)slice * SLICE_STEPS + ((turn) * BURST + n) * WARPS + warp) * 64;   \
    load_factors(factors + n, group, panel, k, end_k, PASS_BUFFERS);                               \
    FOR_EACH_OCTET UNROLL_ON_GPU for (int chunk = 0; chunk < 2; ++chunk)                           \
        inputs[n][octet][chunk] = load_inputs(group, min(8 * octet + QUAD, (uint)ROWS - 1),        \
                                              k + CHUNK_TERM(MEMBER, chunk), end_k, PASS_BUFFERS)
        FOR_EACH_STEP {
            LOAD_STEP(0, n);
        }
        index_t turn = 1;
        NO_UNROLL do {
            FOR_EACH_STEP {
                UNROLL_ON_GPU for (int part = 0; part < 4; ++part)
                    FOR_EACH_BLOCK {
                        const uint4 fragment = fragment_of(factors + n, block, part);
                        FOR_EACH_OCTET {
                            const chunk_t both = inputs[n][octet][part / 2];
                            const uint2 terms = part % 2 ? both.hi : both.lo;
                            MULTIPLY_FRAGMENTS(sums[block][octet], fragment, terms);
                        }
                    }
                if (turn < OPAQUE_TURNS) {
                    LOAD_STEP(turn, n);
                }
            }
        } while (++turn <= OPAQUE_TURNS);

        FOR_EACH_BLOCK FOR_EACH_OCTET UNROLL for (int i = 0; i < 4; ++i) {
            const uint row = 8 * octet + 2 * MEMBER + i % 2;
            if (row < ROWS)
                partial[warp][row][COLUMN_OF(block, i / 2)] = sums[block][octet][i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#define FOR_MY_SUMS for (uint place = ITEM; place < TILE_SUMS; place += STORING_ITEMS)
#define ADD_UP(count, part)                                                                        \
    const uint row = place / TILE_COLUMNS, within = place % TILE_COLUMNS;                          \
    float sum = 0.0f;                                                                              \
    UNROLL_ON_GPU for (int i = 0; i < count; ++i) sum += part
#if SLICES > 1
        __global float* sliced = slice_sums + (index_t)tile * (SLICES * TILE_SUMS);
        FOR_MY_SUMS {
            ADD_UP(WARPS, partial[i][row][within]);
            sliced[slice * TILE_SUMS + place] = sum;
        }
        if (is_last_slice(tile, slice, PASS_BUFFERS))
#endif
        FOR_MY_SUMS {
#if SLICES > 1
            ADD_UP(SLICES, sliced[i * TILE_SUMS + place]);
#else
            ADD_UP(WARPS, partial[i][row][within]);
#endif
            const index_t column = first_column + within;
            if (column < COLUMNS) {
                const float result =
                    layer_output(sum, OFFSET_IN(BIAS, group, row, column), 0, PASS_BUFFERS);
                STORE(output, OUTPUT_OFFSET + OFFSET_IN(OUTPUT, group, row, column), result);
            }
        }
    } while (!HAS_MMA && ++slice < SLICES);
}
