/* i16 loads as int. Its stores truncate and saturate, as the 8-bit ones do. */
#include "memory.h"

#define LOAD_i16(width, at) CONVERT(int, width, )(READ(short, width, at))
#define STORE_i16(width, at, value) STORE_8_BITS(short, width, at, value)
