#include "sets.h"
#include "tallies.h"

KERNEL(reduce_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    tally_t tally = {EMPTY_TOTAL, NO_PLACE};
    for (index_t member = 0; member < MEMBERS; ++member)
        absorb(&tally, LOAD_TERMS(1, locate(set, member).input), member);
    store_result(&tally, output, locate(set, 0).output);
}
