#include "activation.h"
#include "sets.h"

KERNEL(mvn_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    float sum = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member)
        sum += LOAD(input, locate(set, member).input);
    const float centre = sum / MEMBERS;

    float squares = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member) {
        const float deviation = LOAD(input, locate(set, member).input) - centre;
        squares += deviation * deviation;
    }
    const float inverse = rsqrt(squares / MEMBERS + EPSILON);

    for (index_t member = 0; member < MEMBERS; ++member) {
        const member_t at = locate(set, member);
        float value = (LOAD(input, at.input) - centre) * inverse;
#ifdef SCALE_SIZE
        const index_t place = SCALES_FEATURES ? at.feature : member;
        value = value * LOAD(scale, place) + LOAD(shift, place);
#endif
        STORE(output, at.output, ACTIVATE(value));
    }
}
