/* A tally holds the total of some members of a set and, for an index, the place of their extreme.
 * The macros take scalars or vectors. */
#include "result.h"

typedef struct {
    TOTAL_TYPE total;
    PLACE_TYPE place;
} tally_t;

#define LOWEST_float (-INFINITY)
#define HIGHEST_float INFINITY
#define LOWEST_int INT_MIN
#define HIGHEST_int INT_MAX
#define LOWEST_long LONG_MIN
#define HIGHEST_long LONG_MAX

#define EMPTY_SUM(type) ((type)0)
#define EMPTY_PROD(type) ((type)1)
#define EMPTY_MAX(type) LOWEST_##type
#define EMPTY_MIN(type) HIGHEST_##type
#define EMPTY_OF(type) JOIN(EMPTY_, COMBINE)(type)
#define EMPTY_TOTAL EMPTY_OF(TOTAL_TYPE)

#define COMBINE_SUM(a, b) (a + b)
#define COMBINE_PROD(a, b) (a * b)
#if INTEGER_SUM
#define COMBINE_MAX max
#define COMBINE_MIN min
#define IS_EXTREME(v, extreme) (v == extreme)
/* Of two unsigned values. PoCL 3.1's vector `abs` is wrong for the least int. */
#define TERM_SIZE(width, v) min(TERM_VALUE(width, v), -TERM_VALUE(width, v))
#else
#define COMBINE_MAX LARGER
#define COMBINE_MIN SMALLER
#define IS_EXTREME(v, extreme) ((v == extreme) | isnan(v))
#define TERM_SIZE(width, v) fabs(v)
#endif
#define COMBINED(a, b) JOIN(COMBINE_, COMBINE)(a, b)

#define TERM_VALUE(width, v) CONVERT(TOTAL_TYPE, width, )(v)
#define TERM_SQUARE(width, v) (TERM_VALUE(width, v) * TERM_VALUE(width, v))
#define LOAD_TERMS(width, offset) JOIN(TERM_, TERM)(width, LOAD_VECTOR(width, input, offset))

/* Any real place is preferred to NO_PLACE. */
#if LAST_TIES
#define PREFERRED max
#define NO_PLACE JOIN(LOWEST_, PLACE_TYPE)
#else
#define PREFERRED min
#define NO_PLACE JOIN(HIGHEST_, PLACE_TYPE)
#endif

/* Takes another total and place into the variables `total` and `place`. */
#if FINDS_PLACE
#define ABSORB(width, total, place, other, other_place)                                            \
    do {                                                                                           \
        const VECTOR(TOTAL_TYPE, width) extreme = COMBINED(total, other);                          \
        const VECTOR(PLACE_TYPE, width) none = NO_PLACE;                                           \
        place = PREFERRED(IS_EXTREME(total, extreme) ? place : none,                               \
                          IS_EXTREME(other, extreme) ? other_place : none);                        \
        total = extreme;                                                                           \
    } while (0)
#else
#define ABSORB(width, total, place, other, other_place) (total = COMBINED(total, other))
#endif

INLINE void absorb(tally_t* tally, TOTAL_TYPE total, PLACE_TYPE place)
{
    ABSORB(1, tally->total, tally->place, total, place);
}

#define FINISH_TOTAL(tally) tally->total
#define FINISH_PLACE(tally) tally->place
#define FINISH_ROOT(tally) sqrt(tally->total)
#if INTEGER_SUM
#define FINISH_MEAN(tally) ((OUTPUT_TYPE)tally->total / MEMBERS)
#else
#define FINISH_MEAN(tally) (tally->total / (float)MEMBERS)
#endif

INLINE void store_result(const tally_t* tally, __global OUTPUT_TYPE* output, index_t offset)
{
#if FLOAT_OUTPUT
    const float result = JOIN(FINISH_, FINISH)(tally);
    STORE(output, offset, ACTIVATE(result));
#else
    output[offset] = JOIN(FINISH_, FINISH)(tally);
#endif
}
