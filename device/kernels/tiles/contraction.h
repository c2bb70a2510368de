/* Addressing for a gathered matrix product, and the packing of its weights; see contraction.py. */
#include "layer_output.h"

#define PANELS ((COLUMNS + PANEL - 1) / PANEL)
#define PANEL_START(group, panel) (((group) * PANELS + (panel)) * PACKED_DEPTH * PANEL)

/* A place in the source. The coordinates stay 0 where they need no checking. */
typedef struct {
    index_t offset, z, y, x;
} place_t;

INLINE place_t row_place(index_t group, index_t row)
{
    const place_t place = {SOURCE_ORIGIN + SOURCE_GROUP(group) + SOURCE_ROW(row),
                           Z_ORIGIN + Z_ROW(row), Y_ORIGIN + Y_ROW(row), X_ORIGIN + X_ROW(row)};
    return place;
}

INLINE place_t deeper(place_t from, index_t k)
{
    const place_t place = {from.offset + SOURCE_DEPTH(k), from.z + Z_DEPTH(k), from.y + Y_DEPTH(k),
                           from.x + X_DEPTH(k)};
    return place;
}

/* The same without divisions, for steps that stay within a run of DEPTH_RUN. */
#define STAYS_IN_RUN(steps) (DEPTH_RUN % (steps) == 0 || DEPTH_RUN == DEPTH)
INLINE place_t along_run(place_t from, index_t k)
{
    const place_t place = {from.offset + k * SOURCE_DEPTH(1), from.z + k * Z_DEPTH(1),
                           from.y + k * Y_DEPTH(1), from.x + k * X_DEPTH(1)};
    return place;
}

INLINE bool is_inside(place_t place)
{
    return ((uindex_t)place.z < Z_EXTENT) & ((uindex_t)place.y < Y_EXTENT) &
           ((uindex_t)place.x < X_EXTENT);
}

#define OFFSET_IN(target, group, row, column)                                                      \
    (target##_GROUP(group) + target##_ROW(row) + target##_COLUMN(column))

INLINE float finished(sum_t sum, index_t group, index_t row, index_t column, BUFFERS)
{
    return layer_output(sum, OFFSET_IN(BIAS, group, row, column),
                        OFFSET_IN(FEATURE, group, row, column), PASS_BUFFERS);
}

INLINE void store_result(sum_t sum, index_t group, index_t row, index_t column, BUFFERS)
{
    const float result = finished(sum, group, row, column, PASS_BUFFERS);
    STORE(output, OUTPUT_OFFSET + OFFSET_IN(OUTPUT, group, row, column), result);
}

/* What lies at the i-th place of a run in a panel, unless the kernel has said otherwise. */
#ifndef PACKED_COLUMN
#define PACKED_COLUMN(start, i) ((start) % PANEL + (i))
#define PACKED_TERM(start, i) ((start) / PANEL)
#endif

/* Which run of PACKED_RUN places an item fills. */
#ifndef RUN_OF_ITEM
#define RUN_OF_ITEM(item) (item)
#endif

KERNEL(pack_weights)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
    if (item >= PACKED_SIZE / PACKED_RUN)
        return;
    const uindex_t first = RUN_OF_ITEM(item) * PACKED_RUN, panel = first / PANEL / PACKED_DEPTH;
    const uindex_t start = first % ((uindex_t)PACKED_DEPTH * PANEL);
    union {
        VECTOR(float, PACKED_RUN) vector;
        float parts[PACKED_RUN];
    } run;
    UNROLL_ON_GPU for (int i = 0; i < PACKED_RUN; ++i) {
        const index_t column = panel % PANELS * PANEL + PACKED_COLUMN(start, i);
        const index_t k = PACKED_TERM(start, i);
        run.parts[i] = 0.0f;
        if (column < COLUMNS && k < DEPTH && TERM_DEPTH(k) < TERMS)
            run.parts[i] =
                LOAD_FACTOR(WEIGHTS_GROUP(panel / PANELS) + WEIGHTS_COLUMN(column) + WEIGHTS_DEPTH(k));
    }
    STORE_VECTOR(PACKED_RUN, packed, first, run.vector);
}
