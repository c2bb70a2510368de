/* A boolean is a byte. It loads as the int 0 or 1, and any value but zero stores as 1. */
#include "memory.h"

#define LOAD_bool LOAD_u8
#define STORE_bool(width, at, value)                                                               \
    (WRITE(uchar, width, at) = CONVERT(uchar, width, )(((value) != 0) & 1))
