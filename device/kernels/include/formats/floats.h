/* load_weights for plain floats. */
#include "sixteen.h"

INLINE float16 load_weights(index_t row, index_t k, BUFFERS)
{
#if WEIGHT_TERMS % 16
    RETURN_GATHERED(k, JOIN(LOAD_, WEIGHT_DTYPE)(1, WEIGHT_BUFFER + row * WEIGHT_TERMS + term));
#else
    return LOAD_SIXTEEN(WEIGHT_DTYPE, WEIGHT_BUFFER + row * WEIGHT_TERMS + k);
#endif
}
