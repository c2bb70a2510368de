// global size 1, local size 1
// in[2], out[1]
// a vector's quotient that is put into half of a longer vector
__kernel void test(__global const int* in, __global int4* out)
{
    int4 acc = 1;
    acc.lo = vload2(0, in) / 2;
    out[0] = acc;
}
