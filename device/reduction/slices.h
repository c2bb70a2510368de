/* Where sets are few, each is cut into SLICES, and a team takes one slice. One launch then stores
 * each slice's sum, and a later one adds those up. */
#include "teams.h"

#define SLICE ((index_t)((uindex_t)get_group_id(0) / SET_GROUPS))
#define SLICE_END min(MEMBER_AT((SLICE + 1) * SLICE_STEPS), (index_t)MEMBERS)
#define FOR_EACH_MEMBER                                                                            \
    for (index_t member = MEMBER_AT(SLICE * SLICE_STEPS); member < SLICE_END;                      \
         member += LANES * (WIDTH / SET_WIDTH))

INLINE void store_slice(__global float* slices, per_set_t sum)
{
    if (LANE == 0 && TEAM_IS_NEEDED)
        WRITE(float, SET_WIDTH, slices + SLICE * SETS + FIRST_SET) = sum;
}

INLINE per_set_t average_of_slices(__global const float* slices, __local per_set_t* shared)
{
    per_set_t sum = 0.0f;
    for (index_t slice = LANE; slice < SLICES; slice += LANES)
        sum += READ(float, SET_WIDTH, slices + slice * SETS + FIRST_SET);
    return team_sum(sum, shared) / (float)COUNT;
}
