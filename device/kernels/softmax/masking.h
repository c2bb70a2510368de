/* LOGITS(values, width, at) scales values of the input, and applies that many of the mask's. */
#include "memory.h"

#if BOOL_MASK
#define LOGITS(values, width, at)                                                                  \
    ((values) * SCALE + (LOAD_REAL(width, mask, at) == 0.0f ? (VECTOR(float, width))(-INFINITY)    \
                                                            : (VECTOR(float, width))(0.0f)))
#elif ADDED_MASK
#define LOGITS(values, width, at) ((values) * SCALE + LOAD_REAL(width, mask, at))
#else
#define LOGITS(values, width, at) ((values) * SCALE)
#endif
