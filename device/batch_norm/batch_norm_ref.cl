#include "activation.h"
#include "memory.h"

#define FOR_EACH_POSITION                                                                          \
    for (index_t b = 0; b < INPUT_B; ++b)                                                          \
        for (index_t z = 0; z < INPUT_Z; ++z)                                                      \
            for (index_t y = 0; y < INPUT_Y; ++y)                                                  \
                for (index_t x = 0; x < INPUT_X; ++x)

KERNEL(batch_norm_ref)(BUFFERS)
{
    const index_t f = get_global_id(0);
    if (f >= INPUT_F)
        return;

#if GIVEN_STATISTICS
    const float centre = LOAD(mean, f), spread = LOAD(variance, f);
#else
    float sum = 0.0f;
    FOR_EACH_POSITION
        sum += LOAD(input, INPUT_AT(b, f, z, y, x));
    const float centre = sum / COUNT;

    float squares = 0.0f;
    FOR_EACH_POSITION {
        const float deviation = LOAD(input, INPUT_AT(b, f, z, y, x)) - centre;
        squares += deviation * deviation;
    }
    const float spread = squares / COUNT;
#endif
    const float inverse = rsqrt(spread + EPSILON);
#if MEAN_VAR_OUT
    STORE(mean, f, centre);
    STORE(variance, f, spread);
#endif
#if INV_VAR_OUT
    STORE(inv_var, f, inverse);
#endif

    FOR_EACH_POSITION {
        float value = (LOAD(input, INPUT_AT(b, f, z, y, x)) - centre) * inverse;
#if SCALE_SHIFT
        value = value * LOAD(scale, f) + LOAD(shift, f);
#endif
        STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(float, value));
    }
}
