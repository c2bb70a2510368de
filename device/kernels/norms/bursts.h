/* Makes a team load sums for its members, and stores what a norm makes of them. */
#include "../reduction/teams.h"
#include "activation.h"
#include "addends.h"

#undef LOAD_MEMBERS
#define LOAD_MEMBERS(set, member)                                                                  \
    ADDED(WIDTH, INPUT_OFFSET + INPUT_SET(set) + INPUT_MEMBER(member), BIAS_WIDTH, BIAS_MEMBER(member))

#include "../reduction/slices.h"

#define LOAD_AFFINE(buffer) LOAD_VECTOR(SCALE_WIDTH, buffer, SCALE_SET(FIRST_SET) + SCALE_MEMBER(member))

INLINE void store_burst(const values_t* loaded, index_t burst, per_set_t centre, per_set_t inverse,
                        BUFFERS)
{
    FOR_EACH_LOAD
        if (IS_LOADED(burst, i)) {
            const index_t member = LOADED_MEMBER(burst, i);
            const index_t place = OUTPUT_OFFSET + OUTPUT_SET(FIRST_SET) + OUTPUT_MEMBER(member);
#ifdef SUM_SIZE
            STORE_VECTOR(WIDTH, sum, place, loaded[i]);
#endif
            values_t values = (loaded[i] - centre) * inverse;
#if SCALE_PLUS_ONE
            values *= 1.0f + LOAD_AFFINE(scale);
#elif defined(SCALE_SIZE)
            values *= LOAD_AFFINE(scale);
#endif
#ifdef SHIFT_SIZE
            values += LOAD_AFFINE(shift);
#endif
            STORE_VECTOR(WIDTH, output, place, ACTIVATE_VECTOR(WIDTH, values));
        }
}
