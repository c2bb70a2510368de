/* A work-group takes one part of the tensor in each launch. Each group of the second joins all the
 * parts' ranges for itself, which is quicker than a third launch. */
#include "../reduction/teams.h"
#include "range.h"

#define FOR_EACH_VECTOR                                                                            \
    const index_t start = (index_t)get_group_id(0) * PART_SIZE;                                    \
    const index_t end = min(start + PART_SIZE, (index_t)INPUT_SIZE);                               \
    _Pragma("unroll 4") for (index_t first = start + LANE * WIDTH; first < end; first += LANES * WIDTH)
#define VALUES LOAD_VECTOR(WIDTH, input, INPUT_OFFSET + INPUT_ELEMENT(first))

TEAM_KERNEL(find_ranges)(BUFFERS)
{
    __local float2 shared[LANES];
    values_t below = 0.0f, above = 0.0f;
    FOR_EACH_VECTOR {
        const values_t values = VALUES;
        /* Unlike fmax, max need not look for NaN, of which nothing is promised here. */
        below = max(below, -values);
        above = max(above, values);
    }
    const float2 range = team_max((float2)(FOLD(WIDTH, fmax, below), FOLD(WIDTH, fmax, above)), shared);
    if (LANE == 0)
        STORE_VECTOR(2, ranges, 2 * get_group_id(0), range);
}

TEAM_KERNEL(dynamic_quantise_cooperative)(BUFFERS)
{
    __local float2 shared[LANES];
    float2 range = 0.0f;
    for (int part = LANE; part < PARTS; part += LANES)
        range = fmax(range, LOAD_VECTOR(2, ranges, 2 * part));
    range = team_max(range, shared);

    const float inverse = 1.0f / scale_of(range), zero = zero_point_of(range);
    if (get_global_id(0) == 0) {
        STORE(scale, 0, scale_of(range));
        STORE(zero_point, 0, zero);
    }
    FOR_EACH_VECTOR
        STORE_VECTOR(WIDTH, output, OUTPUT_OFFSET + OUTPUT_ELEMENT(first), rint(VALUES * inverse) + zero);
}
