// global size 1, local size 1
// in2[1], out2[1]
// a barrier in nested loops that are never entered
__kernel void test(__global const int* restrict in2, __global int* out2)
{
    uint group = get_group_id(1);
    for (int i = 0; group == 2; i = 1)
        for (int k = 0; clamp(in2[1 - group], 0, 1); k = 1)
            barrier(CLK_LOCAL_MEM_FENCE);
    out2[get_global_id(1)] = 1;
}
