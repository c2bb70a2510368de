#include "contraction.h"

#define ROW_TILES ((ROWS + ITEM_ROWS - 1) / ITEM_ROWS)
#define FOR_EACH_ROW UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_EACH_VECTOR UNROLL for (int v = 0; v < ITEM_VECTORS; ++v)

typedef VECTOR(SUM_TYPE, WIDTH) sums_t;

GROUP_OF(GROUP_SIZE) VECTORISED(VECTOR(SUM_TYPE, WIDTH))
KERNEL(KERNEL_NAME)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
    const index_t first_row = item % ROW_TILES * ITEM_ROWS;
    const index_t panel = item / ROW_TILES % PANELS, group = item / ROW_TILES / PANELS;
    if (group >= GROUPS)
        return;

    sums_t sums[ITEM_ROWS][ITEM_VECTORS];
    place_t rows[ITEM_ROWS];
    FOR_EACH_ROW {
        /* Rows past the end repeat the last one, and are not stored. */
        rows[r] = row_place(group, min(first_row + r, (index_t)ROWS - 1));
        FOR_EACH_VECTOR sums[r][v] = 0;
    }

    /* Within a run the source advances evenly, so places are worked out once for each. */
    NO_UNROLL for (index_t run = 0; run < DEPTH; run += DEPTH_RUN) {
        place_t starts[ITEM_ROWS];
        FOR_EACH_ROW starts[r] = deeper(rows[r], run);
        NO_UNROLL for (index_t k = 0; k < DEPTH_RUN; ++k) {
            const index_t at = PANEL_START(group, panel) + (run + k) * PANEL;
            sums_t factors[ITEM_VECTORS];
            FOR_EACH_VECTOR factors[v] = LOAD_VECTOR(WIDTH, packed, at + v * WIDTH);
            FOR_EACH_ROW {
                const place_t place = along_run(starts[r], k);
                const sum_t value = is_inside(place) ? LOAD_SOURCE(1, place.offset) : 0;
                FOR_EACH_VECTOR sums[r][v] += value * factors[v];
            }
        }
    }

    sum_t tile[ITEM_ROWS][PANEL];
    FOR_EACH_ROW FOR_EACH_VECTOR VECTOR(vstore, WIDTH)(sums[r][v], v, tile[r]);
    const index_t first_column = panel * PANEL;
    const int row_count = min((index_t)ITEM_ROWS, ROWS - first_row);
    /* Intel's CPU runtime 2026.2 can store the wrong sum if `min` gives the 1 (docs/devices.md). */
    const int column_count = COLUMNS == 1 ? 1 : min((index_t)PANEL, COLUMNS - first_column);
    NO_UNROLL for (int r = 0; r < row_count; ++r)
        NO_UNROLL for (int c = 0; c < column_count; ++c)
            store_result(tile[r][c], group, first_row + r, first_column + c, PASS_BUFFERS);
}
