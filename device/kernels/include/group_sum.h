/* Defines group_sum(value, shared), which adds up the values of `count` work items that are `pitch`
 * apart, in a fixed order, and gives each the result. The count need not be a power of two. */
#include "common.h"

#define DEFINE_GROUP_SUM(type, count, pitch)                                                       \
    INLINE type group_sum(type value, __local type* shared)                                        \
    {                                                                                              \
        if ((count) == 1)                                                                          \
            return value;                                                                          \
        const int mine = get_local_id(0);                                                          \
        shared[mine] = value;                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        for (int live = (count); live > 1; live = (live + 1) / 2) {                                \
            const int reach = (live + 1) / 2;                                                      \
            if (mine / (pitch) + reach < live)                                                     \
                shared[mine] += shared[mine + reach * (pitch)];                                    \
            barrier(CLK_LOCAL_MEM_FENCE);                                                          \
        }                                                                                          \
        value = shared[mine % (pitch)];                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return value;                                                                              \
    }
