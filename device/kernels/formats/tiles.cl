/* A work-group makes TILE x TILE sums, 16 terms at a time. Half of its items each bring a piece of one
 * row of the input into local memory, and the others each decode a piece of the weights into it. */
#include "products.h"

#define GROUP_SIZE (2 * TILE)
#define FOR_EACH_SUM(unroll)                                                                       \
    unroll for (int r = 0; r < ITEM_ROWS; ++r) unroll for (int c = 0; c < ITEM_COLUMNS; ++c)
/* An item's rows, like its columns, are quads that lie as far apart as there are lanes. */
#define PLACE(i, lane, lanes) (((i) / 4 * (lanes) + (lane)) * 4 + (i) % 4)

#ifdef IDS_SIZE
/* Each expert's tiles are cut from a list of the rows that chose it. */
#define LISTED(matrix, place) lists[(matrix) * ROWS + (place)]
#define TILES_OF(matrix) ((counts[matrix] + TILE - 1) / TILE)

KERNEL(list_rows)(BUFFERS)
{
    const index_t matrix = get_global_id(0);
    if (matrix >= COUNTS_SIZE)
        return;
    int count = 0;
    for (index_t row = 0; row < ROWS; ++row)
        if (MATRIX_OF(row) == matrix)
            LISTED(matrix, count++) = row;
    counts[matrix] = count;
}
#else
#define LISTED(matrix, place) (place)
#endif

GROUP_OF(GROUP_SIZE) KERNEL(KERNEL_NAME)(BUFFERS)
{
    /* For each of two steps and each term: the tile's inputs, and then its weights. */
    __local float4 lines[2][16][GROUP_SIZE / 4];

    const index_t first_column = get_group_id(0) % COLUMN_TILES * TILE;
    index_t matrix = 0, tile = get_group_id(0) / COLUMN_TILES;
#ifdef IDS_SIZE
    while (tile >= TILES_OF(matrix)) {
        tile -= TILES_OF(matrix);
        if (++matrix == COUNTS_SIZE)
            return;
    }
    const index_t rows = counts[matrix];
#else
    const index_t rows = ROWS;
#endif

    /* Rows and columns past the end repeat the last one, and are not stored. */
    const int item = get_local_id(0);
    const bool decodes = item >= TILE;
    const index_t mine =
        decodes ? matrix * COLUMNS + min(first_column + item - TILE, (index_t)COLUMNS - 1)
                : LISTED(matrix, min(tile * TILE + item, rows - 1));
    const int row_lane = item / COLUMN_LANES, column_lane = item % COLUMN_LANES;

    float sums[ITEM_ROWS][ITEM_COLUMNS];
    FOR_EACH_SUM(UNROLL) sums[r][c] = 0.0f;
    index_t k = 0;
    /* PoCL 5.0 miscompiles a barrier in a loop that might not run. */
    NO_UNROLL do {
        const int side = k >> 4 & 1;
        union {
            float16 whole;
            float parts[16];
        } piece;
        if (decodes)
            piece.whole = load_weights(mine, k, PASS_BUFFERS);
        else
            piece.whole = load_inputs(mine, k, PASS_BUFFERS);
        UNROLL for (int term = 0; term < 16; ++term)
            ((__local float*)lines[side][term])[item] = piece.parts[term];
        /* One barrier is enough: this side is next written after every item has passed another. */
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL_ON_GPU for (int term = 0; term < 16; ++term) {
            __local const float4* line = lines[side][term];
            float values[ITEM_ROWS], factors[ITEM_COLUMNS];
            UNROLL for (int i = 0; i < ITEM_ROWS / 4; ++i)
                vstore4(line[i * ROW_LANES + row_lane], i, values);
            UNROLL for (int i = 0; i < ITEM_COLUMNS / 4; ++i)
                vstore4(line[TILE / 4 + i * COLUMN_LANES + column_lane], i, factors);
            FOR_EACH_SUM(UNROLL) sums[r][c] += values[r] * factors[c];
        }
        k += 16;
    } while (k < WEIGHT_TERMS);

    FOR_EACH_SUM(UNROLL_ON_GPU) {
        const index_t place = tile * TILE + PLACE(r, row_lane, ROW_LANES);
        const index_t column = first_column + PLACE(c, column_lane, COLUMN_LANES);
        if (place < rows && column < COLUMNS)
            store_sum(sums[r][c], LISTED(matrix, place), column, PASS_BUFFERS);
    }
}
