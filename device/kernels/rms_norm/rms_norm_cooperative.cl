#include "../norms/bursts.h"

/* Of the team's slice. `loaded` is left with the last burst. */
INLINE per_set_t sum_of_squares(values_t* loaded, __local per_set_t* shared, BUFFERS)
{
    values_t squares = 0.0f;
    FOR_EACH_BURST {
        load_burst(loaded, burst, 0.0f, PASS_BUFFERS);
        FOR_EACH_LOAD squares += loaded[i] * loaded[i];
    }
    return team_sum(PER_SET(ADD, squares), shared);
}

#if SLICES > 1
TEAM_KERNEL(square_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    values_t loaded[BURST];
    store_slice(slice_squares, sum_of_squares(loaded, shared, PASS_BUFFERS));
}
#endif

TEAM_KERNEL(rms_norm_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    values_t loaded[BURST];
#if SLICES > 1
    const per_set_t mean_square = average_of_slices(slice_squares, shared);
#else
    const per_set_t mean_square = sum_of_squares(loaded, shared, PASS_BUFFERS) / (float)MEMBERS;
#endif
    if (!TEAM_IS_NEEDED)
        return;

    const per_set_t inverse = rsqrt(mean_square + EPSILON);
    FOR_EACH_BURST_BACKWARDS {
        /* A row that fits in registers is read once. */
#if BURSTS > 1 || SLICES > 1
        load_burst(loaded, burst, 0.0f, PASS_BUFFERS);
#endif
        store_burst(loaded, burst, 0.0f, inverse, PASS_BUFFERS);
    }
}
