float group_sum(const float value, volatile __local float* partial)
{
    const int lane = get_local_id(0);
    partial[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    int step = get_local_size(0) / 2;
#ifdef FAULTY
    for (; step > 32; step /= 2) {
#else
    for (; step > 0; step /= 2) {
#endif
        if (lane < step)
            partial[lane] += partial[lane + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#ifdef FAULTY
    for (; step > 0; step /= 2)
        if (lane < step)
            partial[lane] += partial[lane + step];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    const float total = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

__kernel void instance_norm(__global const float* src, __global float* dst,
                            __local float* partial, const int area, const float epsilon)
{
    const int lane = get_local_id(0), lanes = get_local_size(0);
    src += get_group_id(0) * area;
    dst += get_group_id(0) * area;
    float sum = 0.0f, squares = 0.0f;
    for (int i = lane; i < area; i += lanes)
        sum += src[i];
    const float mean = group_sum(sum, partial) / area;
    for (int i = lane; i < area; i += lanes)
        squares += (src[i] - mean) * (src[i] - mean);
    const float inverse = rsqrt(group_sum(squares, partial) / area + epsilon);
    for (int i = lane; i < area; i += lanes)
        dst[i] = (src[i] - mean) * inverse;
}
