/* The gradient at one place, from the feature's two means. It takes scalars or vectors. */
#include "common.h"

#define UNCLIPPED(g, u, mean, slope, inverse) ((inverse) * ((g) - (mean) - (u) * (slope)))
/* Comparisons keep a NaN, which clamp need not. */
#define CLIPPED(type, v) (v < -CLIP ? (type)(-CLIP) : v > CLIP ? (type)(CLIP) : v)
