// global size 1, local size 1
// picture[2x3 float], n = 0, out[1]
// a pixel whose row is a constant less a variable
__constant sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
__kernel void test(__read_only image2d_t picture, const int n, __global float* out)
{
    out[0] = read_imagef(picture, sampler, (int2)(0, 1 - n)).s0;
}
