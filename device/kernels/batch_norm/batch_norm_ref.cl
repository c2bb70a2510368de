#include "activation.h"
#include "batch_items.h"

GROUP_OF(GROUP_SIZE) KERNEL(batch_norm_ref)(BUFFERS)
{
    const index_t f = FEATURE;
#if GIVEN_STATISTICS
    const float centre = LOAD(mean, f), spread = LOAD(variance, f);
#else
    __local float shared[GROUP_SIZE];
    if (get_group_id(0) > 0)
        return;

    float sum = 0.0f;
    FOR_MY_SHARE
        sum += LOAD(input, HERE(INPUT_AT));
    const float centre = group_sum(sum, shared) / COUNT;

    float squares = 0.0f;
    FOR_MY_SHARE {
        const float deviation = LOAD(input, HERE(INPUT_AT)) - centre;
        squares += deviation * deviation;
    }
    const float spread = group_sum(squares, shared) / COUNT;
#endif
    const float inverse = rsqrt(spread + EPSILON);
    if (get_local_id(0) == 0) {
#if MEAN_VAR_OUT
        STORE(mean, f, centre);
        STORE(variance, f, spread);
#endif
#ifdef FORWARD
        STORE(inv_var, f, inverse);
#endif
    }

    FOR_EACH_POSITION(get_global_id(0), GIVEN_STATISTICS ? INPUT_B : GROUP_SIZE) {
        float value = (LOAD(input, HERE(INPUT_AT)) - centre) * inverse;
#if SCALE_SHIFT
        value = value * LOAD(scale, f) + LOAD(shift, f);
#endif
        STORE(output, HERE(OUTPUT_AT), ACTIVATE(value));
    }
}
