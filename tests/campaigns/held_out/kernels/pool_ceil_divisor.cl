__kernel void average_pool(__global const float* src, __global float* dst, const int count,
                           const int height, const int width, const int out_height,
                           const int out_width, const int window_y, const int window_x,
                           const int stride_y, const int stride_x, const int top, const int left,
                           const int bottom, const int right, const int count_padding)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    src += i / (out_width * out_height) * height * width;
    const int y0 = i / out_width % out_height * stride_y - top;
    const int x0 = i % out_width * stride_x - left;
    const int y1 = min(y0 + window_y, height), x1 = min(x0 + window_x, width);
    float sum = 0.0f;
    for (int y = max(y0, 0); y < y1; ++y)
        for (int x = max(x0, 0); x < x1; ++x)
            sum += src[y * width + x];
#ifdef FAULTY
    const int padded = window_y * window_x;
#else
    const int padded = min(window_y, height + bottom - y0) * min(window_x, width + right - x0);
#endif
    dst[i] = sum / (count_padding ? padded : (y1 - max(y0, 0)) * (x1 - max(x0, 0)));
}
