/* A set is a feature. */
#include "../reduction/slices.h"
#include "activation.h"
#if !GIVEN_STATISTICS
#include "../reduction/moments.h"
#endif

TEAM_KERNEL(batch_norm_cooperative)(BUFFERS)
{
    const index_t feature = FIRST_SET;
#if GIVEN_STATISTICS
    const per_set_t centre = LOAD_VECTOR(SET_WIDTH, mean, feature);
    const per_set_t spread = LOAD_VECTOR(SET_WIDTH, variance, feature);
#else
    __local per_set_t shared[GROUP_SIZE];
    const statistics_t set = measure_set(shared, PASS_BUFFERS);
    const per_set_t centre = set.centre, spread = set.spread;
#endif
    if (!TEAM_IS_NEEDED)
        return;

    const per_set_t inverse = rsqrt(spread + EPSILON);
    if (SLICE == 0 && LANE == 0) {
#if MEAN_VAR_OUT
        STORE_VECTOR(SET_WIDTH, mean, feature, centre);
        STORE_VECTOR(SET_WIDTH, variance, feature, spread);
#endif
#ifdef FORWARD
        STORE_VECTOR(SET_WIDTH, inv_var, feature, inverse);
#endif
    }
#if SCALE_SHIFT
    const per_set_t gain = LOAD_VECTOR(SET_WIDTH, scale, feature);
    const per_set_t offset = LOAD_VECTOR(SET_WIDTH, shift, feature);
#endif
    FOR_EACH_BURST_BACKWARDS {
        values_t loaded[BURST];
        load_burst(loaded, burst, 0.0f, PASS_BUFFERS);
        FOR_EACH_LOAD {
            values_t values = (loaded[i] - centre) * inverse;
#if SCALE_SHIFT
            values = values * gain + offset;
#endif
            if (IS_LOADED(burst, i))
                STORE_MEMBERS(feature, LOADED_MEMBER(burst, i), ACTIVATE_VECTOR(WIDTH, values));
        }
    }
}
