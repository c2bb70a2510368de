#define LANES 64
#define CHUNK 512

__kernel void pointwise(__global const float* src, __global const float* weights,
                        __global const float* bias, __global float* dst, const int channels,
                        const int filters, const int area, const int relu)
{
    __local float staged[8][CHUNK];
    const int at = get_global_id(0), filter = get_global_id(1) * 8, image = get_global_id(2);
    float sums[8] = {0.0f};
    for (int base = 0; base < channels; base += CHUNK) {
        const int count = min(CHUNK, channels - base);
        for (int c = get_local_id(0); c < count; c += LANES)
            for (int f = 0; f < 8; ++f)
                staged[f][c] = weights[(filter + f) * channels + base + c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (at < area)
            for (int c = 0; c < count; ++c) {
                const float value = src[(image * channels + base + c) * area + at];
                for (int f = 0; f < 8; ++f)
                    sums[f] += value * staged[f][c];
            }
#ifndef FAULTY
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (at < area)
        for (int f = 0; f < 8; ++f) {
            const float value = sums[f] + bias[filter + f];
            dst[(image * filters + filter + f) * area + at] = relu && value < 0.0f ? 0.0f : value;
        }
}
