/* The mean and the variance of a set. Squares are taken around the mean of the part that they belong
 * to, and moved to the joint mean when parts are joined, so one pass is enough and nothing cancels. */
#include "slices.h"

#define SQUARED(value) ((value) * (value))

typedef struct {
    per_set_t centre, spread;
} statistics_t;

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

#if SLICES > 1
TEAM_KERNEL(measure_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const moments_t slice = measure_slice(shared, PASS_BUFFERS);
    store_slice(slice_sums, slice.sum);
    store_slice(slice_squares, slice.squares);
}
#endif

INLINE statistics_t measure_set(__local per_set_t* shared, BUFFERS)
{
    statistics_t set;
#if SLICES > 1
    set.centre = average_of_slices(slice_sums, shared);
    per_set_t squares = 0.0f;
    FOR_MY_SLICES {
        const float count = MEMBERS_IN(slice);
        const per_set_t away = load_slice(slice_sums, slice) / count - set.centre;
        squares += load_slice(slice_squares, slice) + count * SQUARED(away);
    }
    set.spread = team_sum(squares, shared) / (float)MEMBERS;
#else
    const moments_t whole = measure_slice(shared, PASS_BUFFERS);
    set.centre = whole.sum / (float)MEMBERS;
    set.spread = whole.squares / (float)MEMBERS;
#endif
    return set;
}
