#include "../reduction/moments.h"
#include "activation.h"

/* The set fits in registers, and is read once. */
#define KEEPS (BURSTS == 1 && SLICES == 1)

INLINE statistics_t statistics_of_kept(const values_t* kept, __local per_set_t* shared)
{
    values_t sums = 0.0f, squares = 0.0f;
    FOR_EACH_LOAD sums += kept[i];
    statistics_t set;
    set.centre = team_sum(PER_SET(ADD, sums), shared) / (float)MEMBERS;
    FOR_EACH_LOAD
        if (IS_LOADED(0, i))
            squares += SQUARED(kept[i] - set.centre);
    set.spread = team_sum(PER_SET(ADD, squares), shared) / (float)MEMBERS;
    return set;
}

TEAM_KERNEL(mvn_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    values_t loaded[BURST];
#if KEEPS
    load_burst(loaded, 0, 0.0f, PASS_BUFFERS);
    const statistics_t set = statistics_of_kept(loaded, shared);
#else
    const statistics_t set = measure_set(shared, PASS_BUFFERS);
#endif
    if (!TEAM_IS_NEEDED)
        return;

    const per_set_t inverse = rsqrt(set.spread + EPSILON);
    FOR_EACH_BURST_BACKWARDS {
#if !KEEPS
        load_burst(loaded, burst, 0.0f, PASS_BUFFERS);
#endif
        FOR_EACH_LOAD
            if (IS_LOADED(burst, i)) {
                const index_t member = LOADED_MEMBER(burst, i);
                values_t values = (loaded[i] - set.centre) * inverse;
#ifdef SCALE_SIZE
                const index_t place = SCALE_SET(FIRST_SET) + SCALE_MEMBER(member);
                values = values * LOAD_VECTOR(SCALE_WIDTH, scale, place) +
                         LOAD_VECTOR(SCALE_WIDTH, shift, place);
#endif
                STORE_MEMBERS(FIRST_SET, member, ACTIVATE_VECTOR(WIDTH, values));
            }
    }
}
