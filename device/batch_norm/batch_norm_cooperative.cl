/* A set is a feature. The variance is taken around the finished mean, so nothing cancels. */
#include "../reduction/teams.h"
#include "activation.h"

#define SLICE ((index_t)((uindex_t)get_group_id(0) / SET_GROUPS))
#define SLICE_END min(MEMBER_AT((SLICE + 1) * SLICE_STEPS), (index_t)MEMBERS)
#define FOR_EACH_MEMBER                                                                            \
    for (index_t member = MEMBER_AT(SLICE * SLICE_STEPS); member < SLICE_END;                      \
         member += LANES * (WIDTH / SET_WIDTH))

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
INLINE per_set_t average_of_slices(__global const float* slices, __local per_set_t* shared)
{
    per_set_t sum = 0.0f;
    for (index_t slice = LANE; slice < SLICES; slice += LANES)
        sum += READ(float, SET_WIDTH, slices + slice * SETS + FIRST_SET);
    return team_sum(sum, shared) / (float)COUNT;
}

TEAM_KERNEL(sum_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const per_set_t sum = slice_sum(FIRST_SET, shared, PASS_BUFFERS);
    if (LANE == 0 && TEAM_IS_NEEDED)
        STORE_VECTOR(SET_WIDTH, slice_sums, SLICE * SETS + FIRST_SET, sum);
}

TEAM_KERNEL(square_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const per_set_t centre = average_of_slices(slice_sums, shared);
    const per_set_t squares = slice_square(FIRST_SET, centre, shared, PASS_BUFFERS);
    if (LANE == 0 && TEAM_IS_NEEDED)
        STORE_VECTOR(SET_WIDTH, slice_squares, SLICE * SETS + FIRST_SET, squares);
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
        STORE_MEMBERS(feature, member, ACTIVATE(values_t, values));
    }
}
