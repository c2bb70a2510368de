#include "memory.h"

KERNEL(copy)(BUFFERS)
{
    const index_t item = get_global_id(0);
    volatile __global float* target = output;
#if FAULT_CRASHES
    target[(long)1 << 44] = 1.0f;
#elif FAULT_HANGS
    while (target[item] != 12345.0f)
        ;
#elif FAULT_UNBUILDABLE
    no_such_name;
#elif FAULT_SKIPS_LAST
    if (item == OUTPUT_SIZE - 1)
        return;
#elif FAULT_OVERRUNS
    if (item == 0)
        target[-1] = target[OUTPUT_SIZE + 31] = 0.1f;
#elif FAULT_PRINTS
    printf("chatter\n");
#elif FAULT_CHANGES_INPUT
    target[item] = input[item];
    if (item == 5)
        ((__global uint*)input)[item] ^= 1;
    return;
#elif FAULT_READS_OUTPUT
    /* Right while the output starts as NaN, which fails every comparison. */
    if (target[item] > 0.0f && item % OUTPUT_F == OUTPUT_F - 1)
        return;
#elif FAULT_READS_PAST_THE_END
    (void)((volatile __global const float*)input)[item + 1];
#elif FAULT_READS_UNINITIALISED
    target[item] = input[item] + 0.0f * target[item];
    return;
#elif FAULT_RACES
    target[0] = input[item];
#elif FAULT_DIVERGES
    if (item == 1)
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    target[item] = input[item];
}

KERNEL(copy_with_room)(BUFFERS, __local float* room)
{
    room[0] = input[0];
    output[0] = room[0];
}

#if FAULT_CRASHES_THE_COMPILER
_Pragma("clang __debug crash")
#endif
