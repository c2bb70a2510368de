#include "../norms/addends.h"
#include "activation.h"
#include "sets.h"

/* A group is a run of the members that `locate` counts through. */
#define MEMBER_AT locate(set / GROUPS, set % GROUPS * MEMBERS + member)
#define MEMBER ADDED(1, MEMBER_AT.input, 1, member)

KERNEL(mvn_extended_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    float total = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member)
        total += MEMBER;
    const float centre = total / MEMBERS;

    float squares = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member) {
        const float deviation = MEMBER - centre;
        squares += deviation * deviation;
    }
#if EPSILON_ON_DEVIATION
    const float inverse = 1.0f / (sqrt(squares / MEMBERS) + EPSILON);
#else
    const float inverse = rsqrt(squares / MEMBERS + EPSILON);
#endif
#ifdef MEAN_SIZE
    STORE(mean, set, centre);
    STORE(inv_var, set, inverse);
#endif

    for (index_t member = 0; member < MEMBERS; ++member) {
        const member_t at = MEMBER_AT;
        float value = MEMBER;
#ifdef SUM_SIZE
        STORE(sum, at.output, value);
#endif
        value = (value - centre) * inverse;
#ifdef SCALE_SIZE
        const index_t place = SCALES_FEATURES ? at.feature : member;
        value *= LOAD(scale, place);
#endif
#ifdef SHIFT_SIZE
        value += LOAD(shift, place);
#endif
        STORE(output, at.output, ACTIVATE(value));
    }
}
