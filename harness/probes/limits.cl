/* Kernels that use all that a device claims to have. Each is one paragraph, and is built alone,
   after the macros that its probe defines. */

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void number_items(__global int* out)
{
    out[get_global_id(0)] = get_local_id(0);
}

__kernel void fill_local(__global uint* out, __local uint* room)
{
    const uint item = get_local_id(0), items = get_local_size(0);
    for (uint at = item; at < WORDS; at += items)
        room[at] = at * at + get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (uint at = items - 1 - item; at < WORDS; at += items)
        sum += room[at];
    out[get_global_id(0)] = sum;
}

__kernel void read_constant(__constant int* x, __global int* out)
{
    out[get_global_id(0)] = x[get_global_size(0) - 1 - get_global_id(0)];
}

__kernel void write_far_apart(__global int* out, __global int* scratch)
{
    scratch[(get_global_id(0) + 1) * (size_t)STEP - 1] = get_global_id(0);
}

__kernel void read_far_apart(__global int* out, __global int* scratch)
{
    out[get_global_id(0)] = scratch[(get_global_id(0) + 1) * (size_t)STEP - 1];
}

/* An odd state stays odd, so x[0], which is zero, is never met. The compiler cannot know that. */
__kernel void keep_busy(__global const uint* x, __global uint* out)
{
    uint state = 2 * (uint)get_global_id(0) + x[1];
    for (int step = 0; step < 10000; ++step)
        state = state * state + 2u;
    if (state == x[0] || get_global_id(0) == 0)
        out[0] = state & 1;
}
