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
#elif FAULT_WRITES_FAR
    if (item == 0)
        target[OUTPUT_SIZE + 5000] = 0.1f;
#elif FAULT_SLOW
    for (int i = 0; i < (item ? 0 : 1 << 26); ++i)
        target[0] = target[0] + 1.0f;
#elif FAULT_SPINS
    /* Each step waits for the last, so the time goes with SPINS, which the driver's options set. */
    uint state = item;
    for (int i = 0; i < SPINS; ++i)
        state = state * state + 1u;
    target[item] = state;
#elif FAULT_WRONG_IN_A_BATCH && defined(load_halves_2)
    /* A batch renames each function with a macro. */
    return;
#elif FAULT_REDEFINES
#undef M_PI_F
#define M_PI_F 3.0f
#elif FAULT_NEEDS_PI
    if (M_PI_F < 3.1f)
        return;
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
#elif FAULT_AT_TIMES
    if (item == 3 && (uint)__builtin_readcyclecounter() * 2654435761u / 65536 % 5 == 0)
        return;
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
/* Spelt so that the program may still be joined with others. */
#define PRAGMA(text) _Pragma(#text)
PRAGMA(clang __debug crash)
#endif
