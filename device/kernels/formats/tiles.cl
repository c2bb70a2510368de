/* A work-group makes TILE x TILE sums, 16 terms at a time. Half of its items each bring a piece of one
 * row of the input into local memory, and the others each decode a piece of the weights into it. */
#include "products.h"

#define GROUP_SIZE (2 * TILE)
#define FOR_EACH_SUM(unroll)                                                                       \
    unroll for (int r = 0; r < ITEM_ROWS; ++r) unroll for (int c = 0; c < ITEM_QUADS; ++c)
/* An item's rows, like its columns, are quads that lie as far apart as there are lanes. */
#define QUAD(i, lane, lanes) ((i) * (lanes) + (lane))
#define PART(quad, i) ((i) == 0 ? (quad).x : (i) == 1 ? (quad).y : (i) == 2 ? (quad).z : (quad).w)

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

GROUP_OF(GROUP_SIZE) VECTORISED(float4)
KERNEL(KERNEL_NAME)(BUFFERS)
{
    /* For each of two steps and each term: the tile's inputs, and then its weights. */
    __local float4 lines[2][16][LINE_QUADS];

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

    float4 sums[ITEM_ROWS][ITEM_QUADS];
    FOR_EACH_SUM(UNROLL) sums[r][c] = 0.0f;
    index_t step = 0;
    /* PoCL 5.0 miscompiles a barrier in a loop that might not run. */
    NO_UNROLL do {
        const index_t k = 16 * step, side = step & 1;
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
            FOR_EACH_SUM(UNROLL) {
                const float4 values = line[QUAD(r / 4, row_lane, ROW_LANES)];
                const float4 factors = line[TILE / 4 + QUAD(c, column_lane, COLUMN_LANES)];
                sums[r][c] += PART(values, r % 4) * factors;
            }
        }
    } while (16 * ++step < WEIGHT_TERMS);

    FOR_EACH_SUM(UNROLL_ON_GPU) {
        const index_t place = tile * TILE + 4 * QUAD(r / 4, row_lane, ROW_LANES) + r % 4;
        const index_t column = first_column + 4 * QUAD(c, column_lane, COLUMN_LANES);
        UNROLL_ON_GPU for (int i = 0; i < 4; ++i)
            if (place < rows && column + i < COLUMNS)
                store_sum(PART(sums[r][c], i), LISTED(matrix, place), column + i, PASS_BUFFERS);
    }
}
