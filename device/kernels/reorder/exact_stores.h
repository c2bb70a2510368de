/* STORE_EXACTLY(offset, v) stores a vector in the output, and no integer passes through a float. */
#include "memory.h"

typedef VECTOR(WHOLE_TYPE, WIDTH) wholes_t;

#if INTEGER_OUTPUT
#define STORE_EXACTLY(offset, v)                                                                   \
    (WRITE(OUTPUT_TYPE, WIDTH, output + (offset)) = CONVERT(OUTPUT_TYPE, WIDTH, SATURATION)(v))
#else
#define STORE_EXACTLY(offset, v) STORE_VECTOR(WIDTH, output, offset, v)
#endif
