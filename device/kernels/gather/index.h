#include "memory.h"

/* The place along the axis that an index names, or -1 if it names none. */
INLINE index_t named_place(index_t at, BUFFERS)
{
#if STRAY_INDICES
    if (indices[at] < -EXTENT || indices[at] >= EXTENT)
        return -1;
#endif
    const index_t index = indices[at];
#if NEGATIVE_INDICES
    return index < 0 ? index + EXTENT : index;
#else
    return index;
#endif
}

#if STRAY_INDICES
#define EXISTS(place) ((place) >= 0)
#else
#define EXISTS(place) true
#endif
