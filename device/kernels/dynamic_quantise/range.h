/* A range is a float2: how far the data reach below 0, and how far above. fmax joins two. */
#include "memory.h"

INLINE float scale_of(float2 range)
{
    const float width = range.x + range.y;
    return width == 0.0f ? 1.0f : width / 255.0f;
}

INLINE float zero_point_of(float2 range)
{
    return rint(range.x / scale_of(range));
}
