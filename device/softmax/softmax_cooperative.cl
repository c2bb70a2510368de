#include "../reduction/teams.h"
#include "activation.h"

#define FOR_EACH_STEP for (index_t step = 0; step < STEPS; ++step)

INLINE values_t logits_at(index_t set, index_t step, BUFFERS)
{
    const index_t member = MEMBER_AT(step);
    if (member >= MEMBERS)
        return -INFINITY;
    return LOAD_MEMBERS(set, member);
}

INLINE void store_shares(index_t set, index_t step, values_t shares, BUFFERS)
{
    const index_t member = MEMBER_AT(step);
    if (member < MEMBERS && TEAM_IS_NEEDED)
        STORE_MEMBERS(set, member, ACTIVATE_VECTOR(WIDTH, shares));
}

TEAM_KERNEL(softmax_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const index_t set = FIRST_SET;
    values_t tops = -INFINITY, totals = 0.0f;

#if KEEPS_VALUES
    values_t kept[STEPS];
    UNROLL FOR_EACH_STEP {
        kept[step] = logits_at(set, step, PASS_BUFFERS);
        tops = fmax(tops, kept[step]);
    }
    const per_set_t top = team_max(PER_SET(fmax, tops), shared);
    UNROLL FOR_EACH_STEP {
        kept[step] = exp(kept[step] - top);
        totals += kept[step];
    }
    const per_set_t unit = 1.0f / team_sum(PER_SET(ADD, totals), shared);
    UNROLL FOR_EACH_STEP
        store_shares(set, step, kept[step] * unit, PASS_BUFFERS);
#else
    FOR_EACH_STEP
        tops = fmax(tops, logits_at(set, step, PASS_BUFFERS));
    const per_set_t top = team_max(PER_SET(fmax, tops), shared);
    FOR_EACH_STEP
        totals += exp(logits_at(set, step, PASS_BUFFERS) - top);
    const per_set_t unit = 1.0f / team_sum(PER_SET(ADD, totals), shared);
    FOR_EACH_STEP
        store_shares(set, step, exp(logits_at(set, step, PASS_BUFFERS) - top) * unit, PASS_BUFFERS);
#endif
}
