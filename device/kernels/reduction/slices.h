/* Where sets are few, each is cut into SLICES, and a team takes one slice. One launch then stores
 * each slice's sums, and a later one joins those. */
#include "teams.h"

#define SLICE (SLICES > 1 ? (index_t)((uindex_t)get_group_id(0) / SET_GROUPS) : 0)
#define STEP_MEMBERS (LANES * (WIDTH / SET_WIDTH))
#define SLICE_MEMBERS ((index_t)BURSTS * BURST * STEP_MEMBERS)
#define MEMBERS_IN(slice) min(SLICE_MEMBERS, (index_t)MEMBERS - (slice) * SLICE_MEMBERS)
#define FIRST_MEMBER (SLICE * SLICE_MEMBERS + LANE * (WIDTH / SET_WIDTH))
#define FOR_EACH_MEMBER                                                                            \
    for (index_t member = FIRST_MEMBER; member < SLICE * SLICE_MEMBERS + MEMBERS_IN(SLICE);        \
         member += STEP_MEMBERS)

/* A lane makes a BURST of loads before it uses any, so that they are all in flight together. */
#define FOR_EACH_BURST NO_UNROLL for (index_t burst = 0; burst < BURSTS; ++burst)
/* For a second pass: what was read last may still be in the cache. */
#define FOR_EACH_BURST_BACKWARDS NO_UNROLL for (index_t burst = BURSTS - 1; burst >= 0; --burst)
#define FOR_EACH_LOAD UNROLL for (int i = 0; i < BURST; ++i)
#define LOADED_MEMBER(burst, i) (FIRST_MEMBER + ((burst) * BURST + (i)) * STEP_MEMBERS)
#define IS_LOADED(burst, i) (MEMBERS % SLICE_MEMBERS == 0 || LOADED_MEMBER(burst, i) < MEMBERS)

INLINE void load_burst(values_t* values, index_t burst, float absent, BUFFERS)
{
    FOR_EACH_LOAD {
        values[i] = absent;
        if (IS_LOADED(burst, i))
            values[i] = LOAD_MEMBERS(FIRST_SET, LOADED_MEMBER(burst, i));
    }
}

#define FOR_MY_SLICES for (index_t slice = LANE; slice < SLICES; slice += LANES)

INLINE void store_slice(__global float* slices, per_set_t sum)
{
    if (LANE == 0 && TEAM_IS_NEEDED)
        WRITE(float, SET_WIDTH, slices + SLICE * SETS + FIRST_SET) = sum;
}

INLINE per_set_t load_slice(__global const float* slices, index_t slice)
{
    return READ(float, SET_WIDTH, slices + slice * SETS + FIRST_SET);
}

INLINE per_set_t average_of_slices(__global const float* slices, __local per_set_t* shared)
{
    per_set_t sum = 0.0f;
    FOR_MY_SLICES sum += load_slice(slices, slice);
    return team_sum(sum, shared) / (float)MEMBERS;
}
