#include "../norms/addends.h"
#include "activation.h"
#include "sets.h"

#define MEMBER ADDED(1, locate(set, member).input, 1, member)

KERNEL(rms_norm_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    float squares = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member) {
        const float value = MEMBER;
        squares += value * value;
    }
    const float inverse = rsqrt(squares / MEMBERS + EPSILON);

    for (index_t member = 0; member < MEMBERS; ++member) {
        const index_t place = locate(set, member).output;
        float value = MEMBER;
#ifdef SUM_SIZE
        STORE(sum, place, value);
#endif
        value *= inverse;
#if SCALE_PLUS_ONE
        value *= 1.0f + LOAD(scale, member);
#elif defined(SCALE_SIZE)
        value *= LOAD(scale, member);
#endif
        STORE(output, place, ACTIVATE(value));
    }
}
