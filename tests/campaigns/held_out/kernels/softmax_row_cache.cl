#define LANES 64
#define CACHE 6144

__kernel void soft_max(__global const float* src, __global float* dst, const int columns)
{
    __local float cache[CACHE], partial[LANES];
    const int lane = get_local_id(0);
    src += get_group_id(0) * columns;
    dst += get_group_id(0) * columns;

    float top = -INFINITY;
    for (int i = lane; i < columns; i += LANES)
        top = fmax(top, src[i]);
    partial[lane] = top;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < LANES; ++i)
        top = fmax(top, partial[i]);
    barrier(CLK_LOCAL_MEM_FENCE);

    float sum = 0.0f;
    for (int i = lane; i < columns; i += LANES) {
        const float e = exp(src[i] - top);
        sum += e;
#ifdef FAULTY
        cache[i % CACHE] = e;
#else
        if (i < CACHE)
            cache[i] = e;
#endif
    }
    partial[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0.0f;
    for (int i = 0; i < LANES; ++i)
        sum += partial[i];

    for (int i = lane; i < columns; i += LANES) {
#ifdef FAULTY
        dst[i] = cache[i % CACHE] / sum;
#else
        dst[i] = (i < CACHE ? cache[i] : exp(src[i] - top)) / sum;
#endif
    }
}
