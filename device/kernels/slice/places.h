/* Where a slice reads, and what it finds beyond its input. */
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

/* The offset of the input that lies so far from the origin along each axis, or -1 if none does. */
INLINE index_t offset_at(index_t b, index_t f, index_t z, index_t y, index_t x)
{
    b = folded(ORIGIN_B + b, KEPT_B);
    f = folded(ORIGIN_F + f, KEPT_F);
    z = folded(ORIGIN_Z + z, KEPT_Z);
    y = folded(ORIGIN_Y + y, KEPT_Y);
    x = folded(ORIGIN_X + x, KEPT_X);
    const bool inside = ((uindex_t)b < KEPT_B) & ((uindex_t)f < KEPT_F) & ((uindex_t)z < KEPT_Z) &
                        ((uindex_t)y < KEPT_Y) & ((uindex_t)x < KEPT_X);
    return inside ? INPUT_AT(CROPPED_B + b, CROPPED_F + f, CROPPED_Z + z, CROPPED_Y + y, CROPPED_X + x)
                  : -1;
}
