/* A set is a feature. Squares are taken around the mean of the part that they belong to, and moved
 * to the joint mean when parts are joined, so that one pass is enough and nothing cancels. */
#include "../reduction/slices.h"
#include "activation.h"

#define SQUARED(value) ((value) * (value))

#if !GIVEN_STATISTICS
typedef struct {
    per_set_t sum, squares;
} moments_t;

INLINE moments_t measure_slice(__local per_set_t* shared, BUFFERS)
{
    values_t sums = 0.0f, squares = 0.0f;
    index_t count = 0;
    FOR_EACH_BURST {
        values_t values[BURST], burst_sums = 0.0f;
        load_burst(values, burst, 0.0f, PASS_BUFFERS);
        int loads = 0;
        FOR_EACH_LOAD {
            burst_sums += values[i];
            loads += IS_LOADED(burst, i);
        }
        const values_t centres = burst_sums * (1.0f / max(loads, 1));
        const values_t shifts = centres - sums * (1.0f / max(count, (index_t)1));
        values_t added = shifts * ((float)count * loads / max(count + loads, (index_t)1)) * shifts;
        FOR_EACH_LOAD
            if (IS_LOADED(burst, i))
                added += SQUARED(values[i] - centres);
        squares += added;
        sums += burst_sums;
        count += loads;
    }
    moments_t slice;
    slice.sum = team_sum(PER_SET(ADD, sums), shared);
    const values_t shifts = sums / (float)max(count, (index_t)1) - slice.sum / (float)MEMBERS_IN(SLICE);
    squares += shifts * (float)count * shifts;
    slice.squares = team_sum(PER_SET(ADD, squares), shared);
    return slice;
}
#endif

#if !GIVEN_STATISTICS && SLICES > 1
TEAM_KERNEL(measure_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const moments_t slice = measure_slice(shared, PASS_BUFFERS);
    store_slice(slice_sums, slice.sum);
    store_slice(slice_squares, slice.squares);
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
    per_set_t squares = 0.0f;
    FOR_MY_SLICES {
        const float count = MEMBERS_IN(slice);
        const per_set_t away = load_slice(slice_sums, slice) / count - centre;
        squares += load_slice(slice_squares, slice) + count * SQUARED(away);
    }
    const per_set_t spread = team_sum(squares, shared) / (float)MEMBERS;
#else
    __local per_set_t shared[GROUP_SIZE];
    const moments_t whole = measure_slice(shared, PASS_BUFFERS);
    const per_set_t centre = whole.sum / (float)MEMBERS, spread = whole.squares / (float)MEMBERS;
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
