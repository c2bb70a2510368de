/* Zero points for the tensor tiles. A matrix unit multiplies the stored bytes and reads padding as 0,
 * so each sum is corrected afterwards. Over the terms that lie inside the source:
 *
 *     sum (x - zx)(w - zw) = sum xw - zx * sum w - zw * sum (x - zx)
 *
 * The last two sums, of a column and of a row, are made beforehand. */
#include "../affine/affine_output.h"
#include "group_sum.h"

/* The unit takes signed weights, so u8 ones and their zero points are lowered by WEIGHTS_SHIFT. */
#define LOAD_shifted(width, at) (LOAD_u8(width, at) - WEIGHTS_SHIFT)

/* Windows that hang equally far over the source's edges have the same terms, and share an edge's
 * number. Along an axis, those that start from 0 to LAST_INSIDE do not hang over. */
#define START(axis, row) (axis##_ORIGIN + axis##_ROW(row))
#define EDGE(axis, row)                                                                            \
    (START(axis, row) - clamp((index_t)START(axis, row), (index_t)0, (index_t)axis##_LAST_INSIDE) - \
     axis##_LEAST_OVERHANG)
#define OVERHANG(axis, edge) ((edge) % axis##_EDGES + axis##_LEAST_OVERHANG)
#define START_AT(axis, edge) (OVERHANG(axis, edge) + (OVERHANG(axis, edge) > 0 ? axis##_LAST_INSIDE : 0))

/* The parts may overflow where the whole does not, so they wrap round. */
INLINE int corrected(uint sum, index_t group, index_t row, index_t column, index_t feature, BUFFERS)
{
    const index_t edge = (EDGE(Z, row) * Y_EDGES + EDGE(Y, row)) * X_EDGES + EDGE(X, row);
    sum -= (uint)LOAD(input_zero, 0) * LOAD(column_sums, (edge * GROUPS + group) * COLUMNS + column);
#ifdef ROW_SUMS_SIZE
    uint zero = -WEIGHTS_SHIFT;
#ifdef WEIGHTS_ZERO_SIZE
    zero += OF_CHANNEL(weights_zero, WEIGHTS_ZERO);
#endif
    sum -= zero * LOAD(row_sums, group * ROWS + row);
#endif
    return as_int(sum);
}

/* Its one use is in contraction.h's `finished`, which knows the place. */
#define layer_output(sum, bias_index, feature, buffers)                                            \
    affine_output(corrected(sum, group, row, column, feature, buffers), bias_index, feature, buffers)
#include "tensor_tiles.cl"

/* A work-group makes SUM_PITCH neighbouring sums, with SUM_LANES items for each. */
DEFINE_GROUP_SUM(int, SUM_LANES, SUM_PITCH)

/* Sums past the end repeat the last one, and are not stored. */
#define DECLARE_SUM(count)                                                                         \
    __local int shared[SUM_LANES * SUM_PITCH];                                                     \
    const index_t lane = (uint)get_local_id(0) / SUM_PITCH;                                        \
    const index_t wanted = (index_t)get_group_id(0) * SUM_PITCH + (uint)get_local_id(0) % SUM_PITCH; \
    const index_t which = min(wanted, (index_t)(count) - 1)
#define FOR_TERMS_INSIDE(start)                                                                    \
    for (index_t k = lane; k < DEPTH; k += SUM_LANES)                                              \
        if (is_inside(deeper(start, k)) & (TERM_DEPTH(k) < TERMS))
#define STORE_SUM(buffer, sum)                                                                     \
    sum = group_sum(sum, shared);                                                                  \
    if (lane == 0 && wanted == which)                                                              \
        STORE(buffer, which, sum)

GROUP_OF(SUM_LANES * SUM_PITCH) KERNEL(sum_columns)(BUFFERS)
{
    DECLARE_SUM(COLUMN_SUMS_SIZE);
    const index_t column = which % COLUMNS, group = which / COLUMNS % GROUPS;
    const index_t edge = which / COLUMNS / GROUPS;
    const place_t start = {.z = START_AT(Z, edge / X_EDGES / Y_EDGES),
                           .y = START_AT(Y, edge / X_EDGES),
                           .x = START_AT(X, edge)};
    int sum = 0;
    FOR_TERMS_INSIDE(start)
        sum += LOAD_FACTOR(WEIGHTS_GROUP(group) + WEIGHTS_COLUMN(column) + WEIGHTS_DEPTH(k));
    STORE_SUM(column_sums, sum);
}

#ifdef ROW_SUMS_SIZE
GROUP_OF(SUM_LANES * SUM_PITCH) KERNEL(sum_rows)(BUFFERS)
{
    DECLARE_SUM(ROW_SUMS_SIZE);
    const place_t start = row_place(which / ROWS, which % ROWS);
    int sum = 0;
    FOR_TERMS_INSIDE(start)
        sum += LOAD(input, deeper(start, k).offset) - LOAD(input_zero, 0);
    STORE_SUM(row_sums, sum);
}
#endif
