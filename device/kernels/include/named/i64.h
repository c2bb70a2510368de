/* i64 loads as long, which float does not hold. */
#include "memory.h"

#define LOAD_i64(width, at) READ(long, width, at)
#define STORE_i64(width, at, value) (WRITE(long, width, at) = CONVERT(long, width, )(value))
