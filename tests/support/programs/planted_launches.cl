/* A driver that is rebuilt with OTHER_ROUNDING or MISCOMPILES makes something else of these. */
#define ITEM ((int)get_global_id(0))

/* Its sums cancel, and its buffers have no type. */
__kernel void dots(__global const uchar* rows, __global const uchar* vector, __global uchar* sums,
                   int width, float scale)
{
    __global const float *row = (__global const float*)rows + ITEM * width;
    float sum = 0;
    for (int n = 0; n < width; ++n) {
#ifdef OTHER_ROUNDING
        const int k = width - 1 - n;
#else
        const int k = n;
#endif
        sum += row[k] * ((__global const float*)vector)[k];
    }
#ifdef MISCOMPILES
    sum *= ITEM == 5 ? 1.002f : 1;
#endif
    ((__global float*)sums)[ITEM] = sum * scale;
}

__kernel void scrambles(__global uint* words, __global const uint* absent, uint2 keys)
{
    words[ITEM] = words[ITEM] * keys.x + (absent ? 0 : keys.y);
#ifdef MISCOMPILES
    words[ITEM] += ITEM == 7;
#endif
}

__kernel void blurs(__read_only image2d_t from, sampler_t sampler, __write_only image2d_t to)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, at) + read_imagef(from, sampler, at + 1));
}

/* No input moves the angle, and the fourth lane of a float3 may hold anything. */
__kernel void turns(__global float3* points)
{
#ifdef OTHER_ROUNDING
    const float step = nextafter(pow(1e4f, -0.01f * get_work_dim()), 1);
    ((__global volatile float*)points)[4 * ITEM + 3] = 7;
#else
    const float step = pow(1e4f, -0.01f * get_work_dim());
#endif
    vstore3(points[ITEM] * sin(100 * ITEM * step), 0, (__global float*)(points + ITEM));
}

__kernel void lines(__read_only image1d_t from, __write_only image1d_array_t to)
{
    write_imagef(to, (int2)(ITEM, 1), read_imagef(from, ITEM));
}

/* Which item gets which slot is the driver's affair. */
__kernel void queues(__global int* slots, __global int* count)
{
#ifdef OTHER_ROUNDING
    slots[get_global_size(0) - 1 - atomic_inc(count)] = ITEM;
#else
    slots[atomic_inc(count)] = ITEM;
#endif
}

__kernel void overruns(__global float* values)
{
    values[ITEM + 1] = ITEM;
}

__kernel void overreads(__global const float* from, __global float* to)
{
    const volatile __global float* next = from + ITEM + 1;
    to[ITEM] = from[ITEM];
    *next;
}

/* A CPU runs a work-group's items in order, so its result is always the same. */
__kernel void lacks_barrier(__global const float* from, __global float* to, __local float* tile)
{
    tile[get_local_id(0)] = from[ITEM];
    to[ITEM] = tile[0];
}

__kernel void loses_updates(volatile __global int* total)
{
    for (int n = 0; n < 200; ++n)
        *total += 1;
}
