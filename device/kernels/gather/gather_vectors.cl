#include "index.h"

#define FILLER 0
#include "../copying/copy_vectors.h"

INLINE index_t source_of(index_t row, index_t along, BUFFERS)
{
    const index_t place = named_place(MOVED(INDICES), PASS_BUFFERS);
    return EXISTS(place) ? INPUT_OFFSET + MOVED(INPUT) + place * AXIS_PITCH : -1;
}
