/* The whole of a glu, on WIDTH elements. */
#include "activation.h"

typedef VECTOR(float, WIDTH) values_t;

INLINE values_t activated(values_t values)
{
    return ACTIVATE_VECTOR(WIDTH, values);
}

/* From here on, the activations' macros read the parameters of the gate. */
#undef ACTIVATION_M
#undef ACTIVATION_N
#define ACTIVATION_M GATE_M
#define ACTIVATION_N GATE_N

INLINE values_t gated(values_t arguments, values_t factors)
{
#ifdef LIMIT
    /* fmin and clamp would turn NaN into a number. */
    arguments = isnan(arguments) ? arguments : fmin(arguments, LIMIT);
    factors = isnan(factors) ? factors : clamp(factors, -LIMIT, LIMIT);
#endif
#ifdef UP_OFFSET
    factors += UP_OFFSET;
#endif
    return activated(JOIN(ACTIVATE_, GATE)(WIDTH, arguments) * factors);
}
