__kernel void lrn_across(__global const float* src, __global float* dst, const int count,
                         const int channels, const int area, const int size,
                         const float alpha_over_size, const float beta, const float k)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    const int c = i / area % channels;
    float squares = 0.0f;
    for (int j = max(-size / 2, -c); j <= min(size / 2, channels - 1 - c); ++j)
        squares += src[i + j * area] * src[i + j * area];
    if (beta == 0.75f) {
#ifdef FAULTY
        const float root = sqrt(1.0f + alpha_over_size * squares);
#else
        const float root = sqrt(k + alpha_over_size * squares);
#endif
        dst[i] = src[i] / (root * sqrt(root));
    } else {
        dst[i] = src[i] / pow(k + alpha_over_size * squares, beta);
    }
}
