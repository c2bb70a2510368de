/* Kernels that read and write images. Each is one paragraph, and is built alone, after the macros
   that its probe defines. */

__kernel void read_pixels(__read_only image2d_t x, __global TYPE* out)
{
    const int2 at = (int2)((int)get_global_id(0), (int)get_global_id(1));
    const sampler_t plain = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    out[at.y * get_global_size(0) + at.x] = READ(x, plain, at);
}

__kernel void write_pixels(__global const TYPE* x, __write_only image2d_t out)
{
    const int2 at = (int2)((int)get_global_id(0), (int)get_global_id(1));
    WRITE(out, at, x[at.y * get_global_size(0) + at.x]);
}

__kernel void read_image_buffer(__read_only image1d_buffer_t x, __global TYPE* out)
{
    out[get_global_id(0)] = READ(x, (int)get_global_id(0));
}

__kernel void write_image_buffer(__global const TYPE* x, __write_only image1d_buffer_t out)
{
    WRITE(out, (int)get_global_id(0), x[get_global_id(0)]);
}

__kernel void mirror_pixels(__read_only image2d_t x, __write_only image2d_t out)
{
    const int2 at = (int2)((int)get_global_id(0), (int)get_global_id(1));
    const int2 opposite = (int2)(get_image_width(x) - 1 - at.x, get_image_height(x) - 1 - at.y);
    write_imagef(out, at, read_imagef(x, opposite));
}

__kernel void measure_image(__read_only image2d_t x, __global int* out)
{
    out[0] = get_image_width(x);
    out[1] = get_image_height(x);
    out[2] = get_image_dim(x).x;
    out[3] = get_image_dim(x).y;
}

__kernel void measure_image_buffer(__read_only image1d_buffer_t x, __global int* out)
{
    out[0] = get_image_width(x);
}

__kernel void sample_by_argument(__read_only image2d_t x, __global const PLACE* places,
                                 __global float4* out, sampler_t sampler)
{
    out[get_global_id(0)] = read_imagef(x, sampler, places[get_global_id(0)]);
}

__constant sampler_t sampler = SAMPLER;
__kernel void sample_by_constant(__read_only image2d_t x, __global const PLACE* places,
                                 __global float4* out)
{
    out[get_global_id(0)] = read_imagef(x, sampler, places[get_global_id(0)]);
}
