/* Each kernel copies a matrix, by way of another kind of argument. FAULT plants one. */
#define ROW ((int)get_global_id(1))
#define COLUMN ((int)get_global_id(0))
#define IS_LAST (ROW == get_global_size(1) - 1 && COLUMN == get_global_size(0) - 1)

typedef float real;
typedef struct { short first; int pitch; float2 factors; } shape_t;

__kernel void by_value(__global const real* from, __global real* to, int4 place, shape_t shape,
                       ushort step, const float3 ones, __global const float* absent)
{
    const int at = shape.first + ROW * shape.pitch + COLUMN * step + place.w - place.y;
    const float one = absent ? 0 : ones.z * shape.factors.y;
    to[at] = from[at] * (FAULT && IS_LAST ? 2 : one);
}

__kernel void by_image(__read_only image2d_t from, sampler_t sampler, __write_only image2d_t to)
{
    /* The sampler brings the second of these back from past the edge. */
    const int2 at = (int2)(COLUMN, ROW), past = (int2)(COLUMN + 5 * IS_LAST, ROW);
    if (!(FAULT && IS_LAST))
        write_imagef(to, at, read_imagef(from, sampler, past));
}

__kernel void by_image_buffer(__read_only image1d_buffer_t from, __write_only image1d_buffer_t to)
{
    const int at = ROW * get_global_size(0) + COLUMN;
    write_imageui(to, at, read_imageui(from, FAULT && IS_LAST ? 0 : at));
}

/* As ggml has its tensors. */
__kernel void by_strides(__global const char* from, ulong from_offset, long2 from_strides,
                         __global char* to, ulong to_offset, long2 to_strides)
{
    from += from_offset + ROW * from_strides.x + COLUMN * from_strides.y;
    to += to_offset + ROW * to_strides.x + COLUMN * to_strides.y;
    *(__global float*)to = *(__global const float*)from;
    if (FAULT && !ROW && !COLUMN)
        ((__global float*)to)[1] = 0;
}

__kernel void by_sub_buffer(__global const float* from, __global float* to)
{
    const int at = ROW * get_global_size(0) + COLUMN;
    to[at + (FAULT && IS_LAST)] = from[at];
}

__kernel void in_place(__global const float* from, __global float* to)
{
    const int at = ROW * get_global_size(0) + COLUMN;
    to[at] = from != to || (FAULT && IS_LAST) ? 0 : -from[at];
}

/* The halves of each word come apart, and the output is transposed, after a slot of no use. */
__kernel void repacked(__global const ushort* lows, __global const ushort* highs,
                       __global const int* shift, __global uint* to)
{
    const int at = ROW * get_global_size(0) + COLUMN;
    to[1 + COLUMN * get_global_size(1) + ROW] = (uint)highs[at] << *shift | lows[FAULT ? 0 : at];
    if (IS_LAST)
        to[0] = 7;
}

__kernel void with_offset(__global const float* from, __global float* to)
{
    const int at = (ROW - 3) * get_global_size(0) + COLUMN;
    to[at] = from[FAULT ? 0 : at];
}
