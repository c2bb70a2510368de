#include "places.h"

#include "../copying/copy_vectors.h"

/* An axis that stays inside the input moves INPUT. Any other moves its own coordinate. */
INLINE index_t source_of(index_t row, index_t along, BUFFERS)
{
    const index_t offset = offset_at(MOVED(B), MOVED(F), MOVED(Z), MOVED(Y), MOVED(X));
    return offset < 0 ? offset : offset + MOVED(INPUT);
}
