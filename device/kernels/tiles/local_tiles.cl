/* A work-group computes TILE_ROWS x PANEL sums, TILE_DEPTH terms at a time. While it multiplies one
 * pair of tiles from local memory, the next pair is on its way into registers. */
#include "slice_sums.h"

typedef VECTOR(SUM_TYPE, 4) quad_t;
typedef VECTOR(SUM_TYPE, LOAD_WIDTH) loaded_t;

#define ROW_LANES (TILE_ROWS / ITEM_ROWS)
#define COLUMN_LANES (PANEL / ITEM_COLUMNS)
#define GROUP_SIZE (ROW_LANES * COLUMN_LANES)
/* One spare quad in each line spreads transposing stores over the banks. */
#define LINE_QUADS (TILE_ROWS / 4 + 1)
#define SOURCE_QUADS (TILE_DEPTH * LINE_QUADS)
#define WEIGHT_QUADS (TILE_DEPTH * PANEL / 4)

/* Loading: neighbouring items follow the source's memory, along its rows or along its depth. */
#define SOURCE_VECTORS (TILE_ROWS * TILE_DEPTH / LOAD_WIDTH)
#if LOADS_ALONG_ROWS
#define LOAD_LANES (TILE_ROWS / LOAD_WIDTH)
#define LOADED_ROW(item, i) ((item) % LOAD_LANES * LOAD_WIDTH)
#define LOADED_K(item, i) ((item) / LOAD_LANES + (i) * (GROUP_SIZE / LOAD_LANES))
#define LAST_ROW (ROWS - LOAD_WIDTH)
#else
#define LOAD_LANES (TILE_DEPTH / LOAD_WIDTH)
#define LOADED_ROW(item, i) ((item) / LOAD_LANES + (i) * (GROUP_SIZE / LOAD_LANES))
#define LOADED_K(item, i) ((item) % LOAD_LANES * LOAD_WIDTH)
#define LAST_ROW (ROWS - 1)
#endif
#if GROUP_SIZE % LOAD_LANES
#error "the work-group must load whole lines of the tile"
#endif

#define SHARE_OF(count) (((count) + GROUP_SIZE - 1) / GROUP_SIZE)
#define FOR_SHARE_OF(count)                                                                        \
    UNROLL for (int i = 0; i < SHARE_OF(count); ++i)                                               \
        if ((count) % GROUP_SIZE == 0 || item + i * GROUP_SIZE < (count))

/* Multiplying: 32 neighbouring items form an 8 x 4 patch, which needs few distinct local reads, with
 * its long side along the output's memory. */
#if STORES_ALONG_ROWS
#define NEAR_LANES ROW_LANES
#else
#define NEAR_LANES COLUMN_LANES
#endif
#define PATCH_LENGTH (NEAR_LANES < 8 ? NEAR_LANES : 8)
#define FAR_LANES (GROUP_SIZE / NEAR_LANES)
#define NEAR_LANE(item) ((item) % PATCH_LENGTH + (item) / (PATCH_LENGTH * FAR_LANES) * PATCH_LENGTH)
#define FAR_LANE(item) ((item) / PATCH_LENGTH % FAR_LANES)

#define PART(quad, i) ((i) == 0 ? (quad).x : (i) == 1 ? (quad).y : (i) == 2 ? (quad).z : (quad).w)

INLINE loaded_t load_source(place_t row, index_t first_k, index_t k, BUFFERS)
{
#if STAYS_IN_RUN(TILE_DEPTH)
    const place_t place = along_run(deeper(row, first_k), k);
#else
    const place_t place = deeper(row, first_k + k);
#endif
    if (is_inside(place) & (DEPTH % TILE_DEPTH == 0 || first_k + k < DEPTH))
        return JOIN(LOAD_, SOURCE_DTYPE)(LOAD_WIDTH, SOURCE_BUFFER + place.offset);
    return 0;
}

INLINE void stage_source(loaded_t values, uint row, uint k, __local quad_t* tile)
{
    __local sum_t* place = (__local sum_t*)tile + k * 4 * LINE_QUADS + row;
#if LOAD_WIDTH == 1 || LOADS_ALONG_ROWS
    *(__local loaded_t*)place = values;
#else
    UNROLL for (int i = 0; i < 4; ++i)
        place[i * 4 * LINE_QUADS] = PART(values, i);
#endif
}

/* Four sums that are neighbours in the output, or as near as its layout has them. */
INLINE void store_quad(quad_t sums, index_t slice, index_t group, index_t row, index_t column, BUFFERS)
{
#define ROW_OF(i) (row + (i) * STORES_ALONG_ROWS)
#define COLUMN_OF(i) (column + (i) * !STORES_ALONG_ROWS)
#if STORE_WIDTH == 4
    if (row >= ROWS || column >= COLUMNS)
        return;
#if SLICES > 1
    STORE_VECTOR(4, slice_sums, slice * OUTPUT_SIZE + SLICE_INDEX(group, row, column), sums);
#else
#define RESULT(i) finished(PART(sums, i), group, ROW_OF(i), COLUMN_OF(i), PASS_BUFFERS)
    const float4 results = (float4)(RESULT(0), RESULT(1), RESULT(2), RESULT(3));
    STORE_VECTOR(4, output, OUTPUT_OFFSET + OFFSET_IN(OUTPUT, group, row, column), results);
#endif
#else
    UNROLL_ON_GPU for (int i = 0; i < 4; ++i)
        if (ROW_OF(i) < ROWS && COLUMN_OF(i) < COLUMNS) {
#if SLICES > 1
            const index_t index = SLICE_INDEX(group, ROW_OF(i), COLUMN_OF(i));
            STORE(slice_sums, slice * OUTPUT_SIZE + index, PART(sums, i));
#else
            store_result(PART(sums, i), group, ROW_OF(i), COLUMN_OF(i), PASS_BUFFERS);
#endif
        }
#endif
}

#if STORES_ALONG_ROWS
#define NEAR_QUADS (ITEM_ROWS / 4)
#define FAR_COUNT ITEM_COLUMNS
#else
#define NEAR_QUADS (ITEM_COLUMNS / 4)
#define FAR_COUNT ITEM_ROWS
#endif
#define FOR_EACH_SUM(unroll)                                                                       \
    unroll for (int far = 0; far < FAR_COUNT; ++far)                                               \
        unroll for (int near = 0; near < NEAR_QUADS; ++near)

GROUP_OF(GROUP_SIZE) VECTORISED(VECTOR(SUM_TYPE, 4))
KERNEL(KERNEL_NAME)(BUFFERS)
{
    __local quad_t source_tiles[2][SOURCE_QUADS], weight_tiles[2][WEIGHT_QUADS];

    DECLARE_TILE;
    const uint item = get_local_id(0);

    /* Rows past the end repeat the last one, and are not stored. */
    place_t rows[SHARE_OF(SOURCE_VECTORS)];
    FOR_SHARE_OF(SOURCE_VECTORS)
        rows[i] = row_place(group, min(first_row + (index_t)(LOADED_ROW(item, i)), (index_t)LAST_ROW));

    loaded_t next_source[SHARE_OF(SOURCE_VECTORS)];
    quad_t next_weights[SHARE_OF(WEIGHT_QUADS)];
#define FETCH(k)                                                                                   \
    FOR_SHARE_OF(SOURCE_VECTORS)                                                                   \
        next_source[i] = load_source(rows[i], k, LOADED_K(item, i), PASS_BUFFERS);                 \
    FOR_SHARE_OF(WEIGHT_QUADS)                                                                     \
        next_weights[i] = LOAD_VECTOR(                                                             \
            4, packed, PANEL_START(group, panel) + (k) * PANEL + 4 * (index_t)(item + i * GROUP_SIZE))

    quad_t sums[FAR_COUNT][NEAR_QUADS];
    FOR_EACH_SUM(UNROLL) sums[far][near] = 0;

    FETCH(first_k);
    int side = 0;
    index_t k = first_k;
    /* No slice is empty. PoCL 5.0 miscompiles a barrier in a loop that might not run. */
    NO_UNROLL do {
        FOR_SHARE_OF(SOURCE_VECTORS)
            stage_source(next_source[i], LOADED_ROW(item, i), LOADED_K(item, i), source_tiles[side]);
        FOR_SHARE_OF(WEIGHT_QUADS)
            weight_tiles[side][item + i * GROUP_SIZE] = next_weights[i];
        /* One barrier is enough: this side is next written after every item has passed another. */
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k + TILE_DEPTH < end_k) {
            FETCH(k + TILE_DEPTH);
        }

        UNROLL_ON_GPU for (int line = 0; line < TILE_DEPTH; ++line) {
            __local const quad_t* source_line = source_tiles[side] + line * LINE_QUADS;
            __local const quad_t* weight_line = weight_tiles[side] + line * (PANEL / 4);
            __local const quad_t* near_line = STORES_ALONG_ROWS ? source_line : weight_line;
            __local const quad_t* far_line = STORES_ALONG_ROWS ? weight_line : source_line;
            quad_t nears[NEAR_QUADS], fars[FAR_COUNT / 4];
            UNROLL for (int i = 0; i < NEAR_QUADS; ++i)
                nears[i] = near_line[NEAR_LANE(item) + i * NEAR_LANES];
            UNROLL for (int i = 0; i < FAR_COUNT / 4; ++i)
                fars[i] = far_line[FAR_LANE(item) + i * FAR_LANES];
            FOR_EACH_SUM(UNROLL) sums[far][near] += nears[near] * PART(fars[far / 4], far % 4);
        }
        side ^= 1;
        k += TILE_DEPTH;
    } while (k < end_k);

    FOR_EACH_SUM(UNROLL_ON_GPU) {
        const index_t near_at = 4 * (NEAR_LANE(item) + near * NEAR_LANES);
        const index_t far_at = 4 * (FAR_LANE(item) + far / 4 * FAR_LANES) + far % 4;
        store_quad(sums[far][near], slice, group, first_row + (STORES_ALONG_ROWS ? near_at : far_at),
                   panel * PANEL + (STORES_ALONG_ROWS ? far_at : near_at), PASS_BUFFERS);
    }
}
