/* The launch has a work item for each batch item and feature, in work-groups of GROUP_SIZE. Only a
 * feature's first work-group can sum it, so that one takes the other groups' batch items too. */
#include "group_sum.h"
#include "memory.h"

#define FEATURE ((index_t)get_group_id(1))
#define FOR_EACH_POSITION(first_b, b_step)                                                         \
    for (index_t b = first_b; b < INPUT_B; b += b_step)                                            \
        for (index_t n = 0; n < INPUT_Z * INPUT_Y * INPUT_X; ++n)
#define HERE(AT) AT(b, FEATURE, n / INPUT_X / INPUT_Y, n / INPUT_X % INPUT_Y, n % INPUT_X)
#define FOR_MY_SHARE FOR_EACH_POSITION(get_local_id(0), GROUP_SIZE)

DEFINE_GROUP_SUM(float, GROUP_SIZE, 1)
