/* A set is a feature. The variance is taken around the finished mean, so nothing cancels. */
#include "../reduction/slices.h"
#include "activation.h"

#if !GIVEN_STATISTICS
INLINE per_set_t slice_sum(index_t feature, __local per_set_t* shared, BUFFERS)
{
    values_t sums = 0.0f;
    FOR_EACH_MEMBER
        sums += LOAD_MEMBERS(feature, member);
    return team_sum(PER_SET(ADD, sums), shared);
}

INLINE per_set_t slice_square(index_t feature, per_set_t centre, __local per_set_t* shared, BUFFERS)
{
    values_t squares = 0.0f;
    FOR_EACH_MEMBER {
        const values_t deviations = LOAD_MEMBERS(feature, member) - centre;
        squares += deviations * deviations;
    }
    return team_sum(PER_SET(ADD, squares), shared);
}
#endif

#if !GIVEN_STATISTICS && SLICES > 1
TEAM_KERNEL(sum_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    store_slice(slice_sums, slice_sum(FIRST_SET, shared, PASS_BUFFERS));
}

TEAM_KERNEL(square_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const per_set_t centre = average_of_slices(slice_sums, shared);
    store_slice(slice_squares, slice_square(FIRST_SET, centre, shared, PASS_BUFFERS));
}
#endif

TEAM_KERNEL(batch_norm_cooperative)(BUFFERS)
{
    const index_t feature = FIRST_SET;
#if GIVEN_STATISTICS
    const per_set_t centre = LOAD_VECTOR(SET_WIDTH, mean, feature);
    const per_set_t spread = LOAD_VECTOR(SET_WIDTH, variance, feature);
#elif SLICES > 1
    __local per_set_t shared[GROUP_SIZE];
    const per_set_t centre = average_of_slices(slice_sums, shared);
    const per_set_t spread = average_of_slices(slice_squares, shared);
#else
    __local per_set_t shared[GROUP_SIZE];
    const per_set_t centre = slice_sum(feature, shared, PASS_BUFFERS) / (float)COUNT;
    const per_set_t spread = slice_square(feature, centre, shared, PASS_BUFFERS) / (float)COUNT;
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
    FOR_EACH_MEMBER {
        values_t values = (LOAD_MEMBERS(feature, member) - centre) * inverse;
#if SCALE_SHIFT
        values = values * gain + offset;
#endif
        STORE_MEMBERS(feature, member, ACTIVATE_VECTOR(WIDTH, values));
    }
}
