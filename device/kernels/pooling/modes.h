/* POOLED(a, b) joins two partial results, which start at NEUTRAL. */
#include "result.h"

#if FINDS_MAXIMUM
#define NEUTRAL (-INFINITY)
#define POOLED LARGER
#define FINISHED(pooled, count) (pooled)
#else
#define NEUTRAL 0.0f
#define POOLED ADD
#define FINISHED(pooled, count) ((pooled) / (float)(count))
#endif
