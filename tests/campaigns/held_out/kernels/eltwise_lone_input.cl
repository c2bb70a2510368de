__kernel void add_n(__global const float* x0, __global const float* x1, __global const float* x2,
                    __global const float* x3, __global const float* x4, __global const float* x5,
                    __global float* dst, const int count, const int inputs, const int accumulate)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    float sum = accumulate ? dst[i] + x0[i] : x0[i];
    if (inputs > 1)
        sum += x1[i];
    if (inputs > 2)
        sum += x2[i];
    if (inputs > 3)
        sum += x3[i];
    if (inputs > 4)
        sum += x4[i];
    if (inputs > 5)
        sum += x5[i];
    dst[i] = sum;
}
