#include "contraction.h"

#define BLOCK_ROWS (ITEM_TILES * ITEM_ROWS)
#define ROW_BLOCKS ((ROWS + BLOCK_ROWS - 1) / BLOCK_ROWS)
#define FOR_EACH_ROW UNROLL for (int r = 0; r < ITEM_ROWS; ++r)
#define FOR_EACH_VECTOR UNROLL for (int v = 0; v < ITEM_VECTORS; ++v)

typedef VECTOR(SUM_TYPE, WIDTH) sums_t;

/* The source's element at `base + offset`, in every component. The two are added to the pointer in
 * turn, or PoCL would add up a tile's offsets in a vector and take it apart again for each term. */
INLINE sums_t broadcast_source(index_t base, index_t offset, BUFFERS)
{
#if CONVERTS_VECTORS
    /* A CPU converts a whole vector of halves faster than one alone. */
    const VECTOR(ushort, WIDTH) bits = READ(ushort, 1, SOURCE_BUFFER + base + offset);
    return VECTOR(vload_half, WIDTH)(0, (__private const half*)&bits);
#else
    return JOIN(LOAD_, SOURCE_DTYPE)(1, SOURCE_BUFFER + base + offset);
#endif
}

/* Adds the terms of one run, in which each row's source advances evenly from its start. */
INLINE void add_run(sums_t sums[ITEM_ROWS][ITEM_VECTORS], const place_t starts[ITEM_ROWS],
                    index_t first_factor, bool checks_terms, BUFFERS)
{
    NO_UNROLL for (index_t k = 0; k < DEPTH_RUN; ++k) {
        sums_t factors[ITEM_VECTORS];
        FOR_EACH_VECTOR
            factors[v] = LOAD_VECTOR(WIDTH, packed, first_factor + k * PANEL + v * WIDTH);
        FOR_EACH_ROW {
            const place_t place = along_run(starts[r], k);
            sums_t value = 0;
            if (!checks_terms)
                value = broadcast_source(starts[r].offset, k * SOURCE_DEPTH(1), PASS_BUFFERS);
            else if (is_inside(place))
                value = broadcast_source(place.offset, 0, PASS_BUFFERS);
            FOR_EACH_VECTOR sums[r][v] += value * factors[v];
        }
    }
}

/* What a run of padding adds: zero, or NaN if one of its weights is not finite. */
INLINE sums_t sum_of_padding(index_t first_factor, BUFFERS)
{
    /* For these values, joining the bits does what adding would, and sooner. */
    VECTOR(int, WIDTH) bits = 0;
    for (index_t k = 0; k < DEPTH_RUN; ++k)
        bits |= VECTOR(as_int, WIDTH)(0 * LOAD_VECTOR(WIDTH, packed, first_factor + k * PANEL));
    return VECTOR(JOIN(as_, SUM_TYPE), WIDTH)(bits);
}

INLINE void add_runs(sums_t sums[ITEM_ROWS][ITEM_VECTORS], const place_t rows[ITEM_ROWS],
                     index_t first_factor, bool checks_terms, BUFFERS)
{
    NO_UNROLL for (index_t run = 0; run < DEPTH; run += DEPTH_RUN) {
        place_t starts[ITEM_ROWS];
        FOR_EACH_ROW starts[r] = deeper(rows[r], run);
#if CHECKS_RUNS
        /* A row outside the source reads from its beginning instead, then gets its sums back. */
        sums_t before[ITEM_ROWS][ITEM_VECTORS];
        FOR_EACH_ROW {
            starts[r].offset = is_inside(starts[r]) ? starts[r].offset : 0;
            FOR_EACH_VECTOR before[r][v] = sums[r][v];
        }
#endif
        add_run(sums, starts, first_factor + run * PANEL, checks_terms, PASS_BUFFERS);
#if CHECKS_RUNS
        bool inside = true;
        FOR_EACH_ROW inside &= is_inside(starts[r]);
        if (!inside)
            FOR_EACH_VECTOR {
                const sums_t padding =
                    sum_of_padding(first_factor + run * PANEL + v * WIDTH, PASS_BUFFERS);
                FOR_EACH_ROW sums[r][v] = is_inside(starts[r]) ? sums[r][v] : before[r][v] + padding;
            }
#endif
    }
}

/* Finishes and stores STORE_WIDTH neighbouring columns. With 8-bit types it is 1. */
INLINE void store_columns(const sum_t* sums, index_t group, index_t row, index_t column, BUFFERS)
{
#if STORE_WIDTH > 1
    VECTOR(float, STORE_WIDTH) values = SUM_FACTOR * VECTOR(vload, STORE_WIDTH)(0, sums);
#ifdef BIAS_SIZE
    values += BIAS_FACTOR * LOAD_VECTOR(STORE_WIDTH, bias, OFFSET_IN(BIAS, group, row, column));
#endif
    const index_t at = OUTPUT_OFFSET + OFFSET_IN(OUTPUT, group, row, column);
    STORE_VECTOR(STORE_WIDTH, output, at, ACTIVATE_VECTOR(STORE_WIDTH, values));
#else
    store_result(*sums, group, row, column, PASS_BUFFERS);
#endif
}

INLINE void store_tile(sums_t sums[ITEM_ROWS][ITEM_VECTORS], index_t group, index_t first_row,
                       index_t first_column, BUFFERS)
{
    sum_t tile[ITEM_ROWS][PANEL];
    FOR_EACH_ROW FOR_EACH_VECTOR VECTOR(vstore, WIDTH)(sums[r][v], v, tile[r]);
    const int row_count = min((index_t)ITEM_ROWS, ROWS - first_row);
    /* Intel's CPU runtime 2026.2 can store the wrong sum if `min` gives the 1 (docs/devices.md). */
    const int column_count = COLUMNS == 1 ? 1 : min((index_t)PANEL, COLUMNS - first_column);
#if STORES_ALONG_ROWS
    NO_UNROLL for (int c = 0; c < column_count; ++c)
        FOR_EACH_ROW if (r < row_count)
#else
    NO_UNROLL for (int r = 0; r < row_count; ++r)
        NO_UNROLL for (int c = 0; c < column_count; c += STORE_WIDTH)
#endif
            store_columns(tile[r] + c, group, first_row + r, first_column + c, PASS_BUFFERS);
}

INLINE void make_tile(index_t group, index_t first_row, index_t panel, BUFFERS)
{
    sums_t sums[ITEM_ROWS][ITEM_VECTORS];
    place_t rows[ITEM_ROWS];
    FOR_EACH_ROW {
        /* Rows past the end repeat the last one, and are not stored. */
        rows[r] = row_place(group, min(first_row + r, (index_t)ROWS - 1));
        FOR_EACH_VECTOR sums[r][v] = 0;
    }
#if CHECKS_TILES
    /* A window lies inside the source if its first and last terms do. */
    bool inside = true;
    FOR_EACH_ROW inside &= is_inside(rows[r]) & is_inside(deeper(rows[r], DEPTH - 1));
    if (inside)
        add_runs(sums, rows, PANEL_START(group, panel), false, PASS_BUFFERS);
    else
#endif
        add_runs(sums, rows, PANEL_START(group, panel), !CHECKS_RUNS, PASS_BUFFERS);
    store_tile(sums, group, first_row, panel * PANEL, PASS_BUFFERS);
}

GROUP_OF(GROUP_SIZE) VECTORISED(VECTOR(SUM_TYPE, WIDTH))
KERNEL(KERNEL_NAME)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
#if PANELS_FIRST
    const index_t panel = item % PANELS, block = item / PANELS % ROW_BLOCKS;
#else
    const index_t block = item % ROW_BLOCKS, panel = item / ROW_BLOCKS % PANELS;
#endif
    const index_t group = item / ROW_BLOCKS / PANELS;
    if (group >= GROUPS)
        return;
    NO_UNROLL for (int tile = 0; tile < ITEM_TILES; ++tile) {
        const index_t first_row = block * BLOCK_ROWS + tile * ITEM_ROWS;
        if (first_row < ROWS)
            make_tile(group, first_row, panel, PASS_BUFFERS);
    }
}
