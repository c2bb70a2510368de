// global size 8, local size 8
// in2[4], out[8]
// a load at half of the local id
__kernel void test(__global const int* in2, __global int* out)
{
    out[get_global_id(0)] = in2[(int)(get_local_id(0) / 2)];
}
