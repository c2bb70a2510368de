__kernel void conv_3x3_w4(__global const float* src, __global const float* weights,
                          __global const float* bias, __global float* dst, const int channels,
                          const int height, const int width, const int filters)
{
    const int x = get_global_id(0) * 4, y = get_global_id(1), plane = get_global_id(2);
    const int out_width = width - 2, out_height = height - 2;
    if (x >= out_width)
        return;
    const int image = plane / filters, filter = plane % filters;
    float sums[4] = {0.0f};
    for (int c = 0; c < channels; ++c)
        for (int r = 0; r < 3; ++r) {
            __global const float* row = src + ((image * channels + c) * height + y + r) * width;
            __global const float* w = weights + ((filter * channels + c) * 3 + r) * 3;
            float line[6];
            for (int i = 0; i < 6; ++i)
#ifdef FAULTY
                line[i] = row[x + i];
#else
                line[i] = row[min(x + i, width - 1)];
#endif
            for (int i = 0; i < 4; ++i)
                sums[i] += line[i] * w[0] + line[i + 1] * w[1] + line[i + 2] * w[2];
        }
    for (int i = 0; i < 4 && x + i < out_width; ++i)
        dst[(plane * out_height + y) * out_width + x + i] = sums[i] + bias[filter];
}
