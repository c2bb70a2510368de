#include "../norms/bursts.h"
#include "../reduction/moments.h"

TEAM_KERNEL(mvn_extended)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const statistics_t set = measure_set(shared, PASS_BUFFERS);
    if (!TEAM_IS_NEEDED)
        return;

#if EPSILON_ON_DEVIATION
    const per_set_t inverse = 1.0f / (sqrt(set.spread) + EPSILON);
#else
    const per_set_t inverse = rsqrt(set.spread + EPSILON);
#endif
#ifdef MEAN_SIZE
    if (LANE == 0 && SLICE == 0) {
        STORE_VECTOR(SET_WIDTH, mean, MEAN_SET(FIRST_SET), set.centre);
        STORE_VECTOR(SET_WIDTH, inv_var, MEAN_SET(FIRST_SET), inverse);
    }
#endif
    FOR_EACH_BURST_BACKWARDS {
        values_t loaded[BURST];
        load_burst(loaded, burst, 0.0f, PASS_BUFFERS);
        store_burst(loaded, burst, set.centre, inverse, PASS_BUFFERS);
    }
}
