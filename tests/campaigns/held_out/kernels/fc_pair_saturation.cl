__kernel void linear_u8s8(__global const uchar* src, __global const char* weights,
                          __global const float* bias, __global const float* weight_scales,
                          __global const float* src_scale, __global const float* dst_scale,
                          __global float* dst, const int K, const int N)
{
    const int n = get_global_id(0), row = get_global_id(1);
    if (n >= N)
        return;
    int8 sums = 0;
    for (int k = 0; k < K / 16; ++k) {
        const short16 products = convert_short16(vload16(k, src + row * K)) *
                                 convert_short16(vload16(k, weights + n * K));
#ifdef FAULTY
        sums += convert_int8(add_sat(products.even, products.odd));
#else
        sums += convert_int8(products.even) + convert_int8(products.odd);
#endif
    }
    const int4 four = sums.lo + sums.hi;
    const float sum = four.x + four.y + four.z + four.w;
    dst[row * N + n] = (sum * (weight_scales[n] * src_scale[0]) + bias[n]) * dst_scale[0];
}
