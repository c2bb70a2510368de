/* What every form of attention shares: which keys a query sees, its logits, and its last step. */
#include "memory.h"

/* One query of one head. */
typedef struct {
    index_t b, head, query;
} row_t;

#define QUERY_AT(row, column) INPUT_AT((row).b, (row).head, 0, (row).query, column)
#define RESULT_AT(row, column) OUTPUT_AT((row).b, (row).head, 0, (row).query, column)

/* The keys from `first` up to `stop`, and without it. */
typedef struct {
    index_t first, stop;
} band_t;

INLINE band_t band_of(row_t row, BUFFERS)
{
#if HAS_LENGTHS
    const index_t length = clamp((index_t)lengths[row.b], (index_t)0, (index_t)KEYS);
#else
    const index_t length = KEYS;
#endif
    band_t band = {0, length};
#if CAUSAL
    index_t stop = row.query + 1 + AHEAD;
#if ALIGNED_TO_LAST
    stop += length - QUERIES;
#endif
    band.stop = clamp(stop, (index_t)0, length);
#if WINDOW
    band.first = clamp(stop - WINDOW, (index_t)0, length);
#endif
#endif
    return band;
}

/* Scales and caps a sum of products, or a vector of them. */
#ifdef SOFTCAP
#define SCORE(sum) (SOFTCAP * tanh((sum) * SCALE / SOFTCAP))
#else
#define SCORE(sum) ((sum) * SCALE)
#endif

/* What the mask adds to a score. */
INLINE float bias_of(row_t row, index_t key, BUFFERS)
{
#if BOOL_MASK
    return mask[STRETCHED_MASK_AT(row.b, row.head, row.query, key)] ? 0.0f : -INFINITY;
#elif ADDED_MASK
    return LOAD(mask, STRETCHED_MASK_AT(row.b, row.head, row.query, key));
#else
    return 0.0f;
#endif
}

/* The largest logit starts finite, so that hidden keys alone give weights of 0 and not NaN. */
#define LOWEST_TOP (-FLT_MAX)

/* What the weighted sums of a row are divided by. A row that sees no key keeps its zeros. */
INLINE float divisor_of(row_t row, float top, float total, BUFFERS)
{
#if HAS_SINKS
    total += exp(LOAD(sinks, row.head) - top);
#endif
    return total == 0.0f ? 1.0f : total;
}
