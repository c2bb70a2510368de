/* Lane l has the classes l, l + 16, ..., and one more than the full rounds if l < LEFTOVERS. */
#include "activation.h"
#include "sub_group.h"

#define ROUNDS (FULL_ROUNDS + (LEFTOVERS > 0))
#define CLASS (round * WORKITEMS_PER_CLASSES + LANE)
#define FOR_EACH_CLASS                                                                             \
    for (index_t round = 0; round < ROUNDS; ++round)                                               \
        if (round < FULL_ROUNDS || LANE < LEFTOVERS)
#define LOGIT LOAD(input, PLACE(INPUT_AT, CLASS))

INLINE float weight_of(float logit, float top)
{
    const float gap = logit - top;
#if HAS_DRIVER_PROBLEMS
    if (gap == 0.0f)
        return 1.0f;
#endif
    return exp(gap);
}

SUB_GROUP_KERNEL(softmax_items_class_optimized)(BUFFERS)
{
    __local float exchange[LANES];
#if KEEPS_CLASSES
    float kept[ROUNDS];
#define KEEP(value) (kept[round] = (value))
#define KEPT_OR(value) kept[round]
#else
#define KEEP(value) (value)
#define KEPT_OR(value) (value)
#endif

    float top = -INFINITY;
    FOR_EACH_CLASS top = fmax(top, KEEP(LOGIT));
    top = max_of_lanes(top, exchange);

    float total = 0.0f;
    FOR_EACH_CLASS total += KEEP(weight_of(KEPT_OR(LOGIT), top));
    total = sum_of_lanes(total, exchange);

    FOR_EACH_CLASS {
        const float part = KEPT_OR(weight_of(LOGIT, top)) / total;
        STORE(output, PLACE(OUTPUT_AT, CLASS), ACTIVATE(part));
    }
}
