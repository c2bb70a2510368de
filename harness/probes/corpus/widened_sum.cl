// global size 3, local size 3
// in[3], out[3]
// a sum of uints that are converted to longs with saturation
__kernel void test(__global const uint* in, __global long* out)
{
    const int gid = get_global_id(0);
    uint acc = in[gid];
    out[gid] = convert_long_sat(acc) + convert_long_sat(acc);
}
