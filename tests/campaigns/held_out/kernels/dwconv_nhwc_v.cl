#define TAPS (KH * KW)

// One tap of four neighbouring filters.
inline float4 load_tap(__global const half* filters, const int tap)
{
    return (float4)(vload_half(tap, filters), vload_half(TAPS + tap, filters),
                    vload_half(2 * TAPS + tap, filters), vload_half(3 * TAPS + tap, filters));
}

__kernel void dwconv_c4w2(__global const half* src, __global const half* weights,
                          __global const half* bias, __global half* dst, const int count,
                          const int channels, const int in_h, const int in_w, const int out_h,
                          const int out_w, const int pad_top, const int pad_left)
{
    int item = get_global_id(0);
    if (item >= count)
        return;
    const int slices = channels / 4, pairs = (out_w + 1) / 2;
    const int slice = item % slices;
    item /= slices;
    const int ox = item % pairs * 2;
    item /= pairs;
    const int oy = item % out_h, n = item / out_h;

    const int2 x0 = (int2)(ox, ox + 1) * (int)STRIDE_W - pad_left;
    const int y0 = oy * STRIDE_H - pad_top;
#ifdef FAULTY
    const int span = KW;
#else
    const int span = (KW - 1) * DILATE_W + 1;
#endif
    const bool interior = x0.s0 >= 0 && x0.s1 + span <= in_w;

    __global const half* filters = weights + slice * 4 * TAPS;
    float8 acc = vload_half4(slice, bias).s01230123;
    for (int ky = 0; ky < KH; ++ky) {
        const int y = y0 + ky * DILATE_H;
        const bool has_row = y >= 0 && y < in_h;
        __global const half* row = src + (n * in_h + (has_row ? y : 0)) * in_w * channels;
        for (int kx = 0; kx < KW; ++kx) {
            const int2 x = x0 + (int)(kx * DILATE_W);
            float8 pixels = (float8)(0.0f);
            if (has_row && interior) {
                pixels.lo = vload_half4(x.s0 * slices + slice, row);
                pixels.hi = vload_half4(x.s1 * slices + slice, row);
            } else if (has_row) {
                const int2 inside = (x >= 0) & (x < in_w);
                if (inside.s0)
                    pixels.lo = vload_half4(x.s0 * slices + slice, row);
                if (inside.s1)
                    pixels.hi = vload_half4(x.s1 * slices + slice, row);
            }
            acc = fma(pixels, load_tap(filters, ky * KW + kx).s01230123, acc);
        }
    }

    const int at = ((n * out_h + oy) * out_w + ox) * slices + slice;
    vstore_half4_rte(acc.lo, at, dst);
    if (ox + 1 < out_w)
        vstore_half4_rte(acc.hi, at + slices, dst);
}
