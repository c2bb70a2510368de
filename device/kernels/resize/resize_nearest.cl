#include "sampling.h"

#define FILLER EXTRAPOLATION
#include "../copying/copy_vectors.h"

INLINE index_t source_of(index_t row, index_t along, BUFFERS)
{
    const index_t z = MOVED(Z), y = MOVED(Y), x = MOVED(X);
    const index_t place = INPUT_AT(0, 0, NEAREST(Z, z), NEAREST(Y, y), NEAREST(X, x));
    return IS_SAMPLED(z, y, x) ? place + MOVED(INPUT) : -1;
}
