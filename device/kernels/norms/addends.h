/* What a norm normalises: the input, with the residual and the bias if the case has them. */
#include "memory.h"

#if defined(BIAS_SIZE)
#define ADDED(width, place, bias_width, bias_place)                                                \
    (LOAD_VECTOR(width, input, place) + LOAD_VECTOR(width, residual, place) +                      \
     LOAD_VECTOR(bias_width, bias, bias_place))
#elif defined(RESIDUAL_SIZE)
#define ADDED(width, place, bias_width, bias_place)                                                \
    (LOAD_VECTOR(width, input, place) + LOAD_VECTOR(width, residual, place))
#else
#define ADDED(width, place, bias_width, bias_place) LOAD_VECTOR(width, input, place)
#endif
