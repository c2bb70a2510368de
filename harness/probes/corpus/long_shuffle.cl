// global size 1, local size 1, options -cl-opt-disable
// in4[8], in6[1], out2[1]
// a shuffle of longs into a private array, unoptimised
__kernel void test(__global const ulong* in4, __global const ulong4* in6, __global ulong4* out2)
{
    ulong4 row2[16];
    for (int r = 15; r >= 0; --r)
        row2[r] = 1;
    row2[15] = shuffle(vload4(1, in4), in6[0]);
    for (int e2 = 0; e2 < 16; ++e2)
        out2[0] = row2[e2];
}
