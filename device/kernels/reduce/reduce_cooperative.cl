/* Each lane tallies vectors of members. Their components, and then the lanes, are joined. */
#include "../reduction/slices.h"
#include "tallies.h"

typedef VECTOR(TOTAL_TYPE, WIDTH) totals_t;
typedef VECTOR(PLACE_TYPE, WIDTH) places_t;

/* Gives lane 0 the tally of its whole team. */
INLINE void join_lanes(tally_t* tally, __local tally_t* shared)
{
#if LANES > 1
    const int mine = get_local_id(0);
    shared[mine] = *tally;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = LANES / 2; reach > 0; reach /= 2) {
        if (LANE < reach) {
            const tally_t other = shared[mine + reach * LANE_PITCH];
            absorb(tally, other.total, other.place);
            shared[mine] = *tally;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
}

INLINE void finish_set(const tally_t* tally, index_t set, BUFFERS)
{
    store_result(tally, output, OUTPUT_OFFSET + OUTPUT_SET(set));
}

TEAM_KERNEL(reduce_cooperative)(BUFFERS)
{
    __local tally_t shared[GROUP_SIZE];
    totals_t totals = EMPTY_TOTAL;
    places_t places = NO_PLACE;
    const index_t start = INPUT_OFFSET + INPUT_SET(FIRST_SET);
    FOR_EACH_BURST {
        totals_t terms[BURST];
        places_t loaded_places[BURST];
        FOR_EACH_LOAD {
            terms[i] = EMPTY_TOTAL;
            loaded_places[i] = NO_PLACE;
            if (IS_LOADED(burst, i)) {
                terms[i] = LOAD_TERMS(WIDTH, start + INPUT_MEMBER(LOADED_MEMBER(burst, i)));
#if FINDS_PLACE
                const PLACE_TYPE first = PLACE_MEMBER(LOADED_MEMBER(burst, i));
                loaded_places[i] = first + (places_t)(COMPONENT_PLACES);
#endif
            }
        }
        FOR_EACH_LOAD ABSORB(WIDTH, totals, places, terms[i], loaded_places[i]);
    }

    const union {
        totals_t vector;
        TOTAL_TYPE parts[WIDTH];
    } own_totals = {totals};
    const union {
        places_t vector;
        PLACE_TYPE parts[WIDTH];
    } own_places = {places};
    UNROLL_ON_GPU for (int own = 0; own < SET_WIDTH; ++own) {
        tally_t tally = {EMPTY_TOTAL, NO_PLACE};
        UNROLL for (int part = own; part < WIDTH; part += SET_WIDTH)
            absorb(&tally, own_totals.parts[part], own_places.parts[part]);
        join_lanes(&tally, shared);
        if (LANE == 0 && TEAM_IS_NEEDED) {
#if SLICES > 1
            const index_t at = SLICE * SETS + FIRST_SET + own;
            slice_totals[at] = tally.total;
            slice_places[at] = tally.place;
#else
            finish_set(&tally, FIRST_SET + own, PASS_BUFFERS);
#endif
        }
    }
}

#if SLICES > 1
TEAM_KERNEL(join_slices)(BUFFERS)
{
    __local tally_t shared[GROUP_SIZE];
    for (index_t set = FIRST_SET, own = 0; own < SET_WIDTH; ++own, ++set) {
        tally_t tally = {EMPTY_TOTAL, NO_PLACE};
        FOR_MY_SLICES
            absorb(&tally, slice_totals[slice * SETS + set], slice_places[slice * SETS + set]);
        join_lanes(&tally, shared);
        if (LANE == 0 && TEAM_IS_NEEDED)
            finish_set(&tally, set, PASS_BUFFERS);
    }
}
#endif
