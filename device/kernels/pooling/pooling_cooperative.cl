/* A set is one feature of one batch item. */
#include "../reduction/slices.h"
#include "modes.h"

DEFINE_TEAM_REDUCTION(team_pool, POOLED)

INLINE per_set_t pool_slice(__local per_set_t* shared, BUFFERS)
{
    values_t pooled = NEUTRAL;
    FOR_EACH_BURST {
        values_t values[BURST];
        load_burst(values, burst, NEUTRAL, PASS_BUFFERS);
        FOR_EACH_LOAD pooled = POOLED(pooled, values[i]);
    }
    return team_pool(PER_SET(POOLED, pooled), shared);
}

#if SLICES > 1
TEAM_KERNEL(pool_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    store_slice(slice_results, pool_slice(shared, PASS_BUFFERS));
}
#endif

TEAM_KERNEL(pooling_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
#if SLICES > 1
    per_set_t pooled = NEUTRAL;
    FOR_MY_SLICES {
        const per_set_t part = load_slice(slice_results, slice);
        pooled = POOLED(pooled, part);
    }
    pooled = team_pool(pooled, shared);
#else
    const per_set_t pooled = pool_slice(shared, PASS_BUFFERS);
#endif
    const per_set_t results = FINISHED(pooled, MEMBERS);
    if (SLICE == 0 && LANE == 0 && TEAM_IS_NEEDED)
        STORE_RESULT(SET_WIDTH, OUTPUT_OFFSET + OUTPUT_SET(FIRST_SET), results);
}
