/* What a slice finds beyond its input. */
#include "memory.h"

#ifdef FILLER_SIZE
#define FILLER READ(BITS, 1, filler)
#else
#define FILLER 0
#endif

/* The place that stands for place i. One that is left outside gets the filler. */
INLINE index_t folded(index_t i, index_t extent)
{
#if defined(OUTSIDE_EDGE)
    return clamp(i, (index_t)0, extent - 1);
#elif defined(OUTSIDE_REFLECT)
    const uindex_t period = extent > 1 ? 2 * (extent - 1) : 1, phase = abs(i) % period;
    return min(phase, period - phase);
#elif defined(OUTSIDE_WRAP)
    const index_t rest = i % extent;
    return rest < 0 ? rest + extent : rest;
#else
    return i;
#endif
}
