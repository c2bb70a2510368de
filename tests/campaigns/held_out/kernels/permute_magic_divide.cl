int fast_divide(const int n, const int divisor, const uint magic)
{
    if (divisor == 1)
        return n;
    const int quotient = mul_hi((uint)n, magic);
#ifdef FAULTY
    return quotient;
#else
    return quotient - (quotient * divisor > n);
#endif
}

__kernel void permute(__global const float* src, __global float* dst, const int count,
                      const int pitch0, const int pitch1, const int pitch2, const int pitch3,
                      const int extent1, const int extent2, const int extent3, const uint magic1,
                      const uint magic2, const uint magic3)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    const int row = fast_divide(i, extent3, magic3);
    const int plane = fast_divide(row, extent2, magic2);
    const int image = fast_divide(plane, extent1, magic1);
    dst[i] = src[image * pitch0 + (plane - image * extent1) * pitch1 +
                 (row - plane * extent2) * pitch2 + (i - row * extent3) * pitch3];
}
