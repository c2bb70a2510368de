#include "../reduction/slices.h"
#include "activation.h"

/* Stores the shares of the members that a burst loaded, given their powers. */
INLINE void store_shares(values_t* powers, per_set_t unit, index_t burst, BUFFERS)
{
    FOR_EACH_LOAD {
        const values_t shares = powers[i] * unit;
        if (IS_LOADED(burst, i) && TEAM_IS_NEEDED)
            STORE_MEMBERS(FIRST_SET, LOADED_MEMBER(burst, i), ACTIVATE_VECTOR(WIDTH, shares));
    }
}

INLINE per_set_t top_of(const values_t* logits)
{
    values_t tops = -INFINITY;
    FOR_EACH_LOAD tops = fmax(tops, logits[i]);
    return PER_SET(fmax, tops);
}

/* Replaces the logits by their powers, and adds those up. */
INLINE per_set_t exponentiate(values_t* logits, per_set_t top)
{
    values_t totals = 0.0f;
    FOR_EACH_LOAD {
        logits[i] = exp(logits[i] - top);
        totals += logits[i];
    }
    return PER_SET(ADD, totals);
}

#if BURSTS == 1 && SLICES == 1
/* The set fits in registers, and is read once. */
TEAM_KERNEL(softmax_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    values_t kept[BURST];
    load_burst(kept, 0, -INFINITY, PASS_BUFFERS);
    const per_set_t top = team_max(top_of(kept), shared);
    store_shares(kept, 1.0f / team_sum(exponentiate(kept, top), shared), 0, PASS_BUFFERS);
}

#else
/* The largest logit so far, and the sum of the powers below it. */
typedef struct {
    per_set_t top, total;
} tally_t;

/* The top starts finite, so that logits of -inf alone give 0 and not NaN. */
#define EMPTY_TALLY {-FLT_MAX, 0.0f}

INLINE void raise_top(tally_t* tally, per_set_t top)
{
    top = fmax(top, tally->top);
    tally->total *= exp(tally->top - top);
    tally->top = top;
}

INLINE void join_lanes(tally_t* tally, __local per_set_t* shared)
{
    raise_top(tally, team_max(tally->top, shared));
    tally->total = team_sum(tally->total, shared);
}

INLINE void tally_slice(tally_t* tally, __local per_set_t* shared, BUFFERS)
{
    FOR_EACH_BURST {
        values_t logits[BURST];
        load_burst(logits, burst, -INFINITY, PASS_BUFFERS);
        raise_top(tally, top_of(logits));
        tally->total += exponentiate(logits, tally->top);
    }
    join_lanes(tally, shared);
}

#if SLICES > 1
TEAM_KERNEL(tally_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    tally_t tally = EMPTY_TALLY;
    tally_slice(&tally, shared, PASS_BUFFERS);
    store_slice(slice_tops, tally.top);
    store_slice(slice_totals, tally.total);
}
#endif

TEAM_KERNEL(softmax_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    tally_t tally = EMPTY_TALLY;
#if SLICES > 1
    FOR_MY_SLICES {
        const per_set_t top = load_slice(slice_tops, slice);
        raise_top(&tally, top);
        tally.total += load_slice(slice_totals, slice) * exp(top - tally.top);
    }
    join_lanes(&tally, shared);
#else
    tally_slice(&tally, shared, PASS_BUFFERS);
#endif
    const per_set_t unit = 1.0f / tally.total;
    FOR_EACH_BURST_BACKWARDS {
        values_t logits[BURST];
        load_burst(logits, burst, -INFINITY, PASS_BUFFERS);
        exponentiate(logits, tally.top);
        store_shares(logits, unit, burst, PASS_BUFFERS);
    }
}
#endif
