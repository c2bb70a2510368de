// global size 2, local size 2
// out[1]
// a loop of barriers whose bound is the local size as a long
__kernel __attribute__((reqd_work_group_size(2, 1, 1))) void test(__global int* out)
{
    const int lid = get_local_id(0);
    __local int part[2];
    part[lid] = 1;
    for (int s = 1; s < (long)get_local_size(0); s <<= 1) {
        part[lid] += 1;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid)
        out[0] = part[0];
}
