#include "hard_sigmoid.h"

#define ACTIVATE_HARD_SWISH(width, v) (v * WITHIN_0_AND_1(v * (1.0f / 6.0f) + 0.5f))
