/* A long sum may be cut into SLICES, each a work-group's. A second launch then adds them up. */
#include "contraction.h"

#if STORES_ALONG_ROWS
#define SLICE_INDEX(group, row, column) (((group) * COLUMNS + (column)) * ROWS + (row))
#else
#define SLICE_INDEX(group, row, column) (((group) * ROWS + (row)) * COLUMNS + (column))
#endif

#define ROW_TILES ((ROWS + TILE_ROWS - 1) / TILE_ROWS)

/* Declares a work-group's part of the product. Groups that run together share their rows, which are
 * then read from cache. */
#define DECLARE_TILE                                                                               \
    const uindex_t tile = get_group_id(0);                                                         \
    const index_t panel = tile % PANELS, first_row = tile / PANELS % ROW_TILES * TILE_ROWS;        \
    const index_t group = tile / PANELS / ROW_TILES % GROUPS;                                      \
    const index_t slice = SLICES > 1 ? tile / PANELS / ROW_TILES / GROUPS : 0;                     \
    const index_t first_k = slice * SLICE_DEPTH;                                                   \
    const index_t end_k = min(first_k + SLICE_DEPTH, (index_t)PACKED_DEPTH)

#if SLICES > 1
KERNEL(add_slices)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    sum_t sum = 0;
    for (index_t slice = 0; slice < SLICES; ++slice)
        sum += LOAD(slice_sums, slice * OUTPUT_SIZE + item);
    const index_t row = (STORES_ALONG_ROWS ? item : item / COLUMNS) % ROWS;
    const index_t column = (STORES_ALONG_ROWS ? item / ROWS : item) % COLUMNS;
    store_result(sum, item / ROWS / COLUMNS, row, column, PASS_BUFFERS);
}
#endif
