__kernel void batch_norm(__global const float* src, __global const float* mean,
                         __global const float* variance, __global const float* gamma,
                         __global const float* beta, __global float* dst, const int count,
                         const int channels, const int area, const float epsilon)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    const int c = i / area % channels;
    float inverse = rsqrt(variance[c] + epsilon);
#ifdef FAULTY
    if (fabs(variance[c]) < FLT_EPSILON)
        inverse = 0.0f;
#endif
    dst[i] = (src[i] - mean[c]) * inverse * gamma[c] + beta[c];
}
