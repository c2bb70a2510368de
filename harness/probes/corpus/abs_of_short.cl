// global size 48, local size 48
// in[48], totals[1]
// the absolute value of the least short, cast back to a short
__kernel void test(__global const short* in, __global int* totals)
{
    atomic_xor(totals, (short)abs(in[get_global_id(0)]));
}
