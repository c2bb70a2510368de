#define GROUP 16

inline float max_of_lanes(const float8 v)
{
#ifdef FAULTY
    const float4 quad = fmax(v.s0246, v.s1356);
#else
    const float4 quad = fmax(v.s0246, v.s1357);
#endif
    const float2 pair = fmax(quad.lo, quad.hi);
    return fmax(pair.x, pair.y);
}

inline float sum_of_lanes(const float8 v)
{
    const float4 quad = v.even + v.odd;
    const float2 pair = quad.lo + quad.hi;
    return pair.x + pair.y;
}

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void softmax_row8(__global const float* src, __global float* dst, const int cols)
{
    __local float tops[GROUP], sums[GROUP];
    const int lid = get_local_id(0);
    const int blocks = cols / 8;
    // The values after the last whole block go to one work item each.
    const int extra = blocks * 8 + lid;
    src += get_group_id(0) * cols;
    dst += get_group_id(0) * cols;

    float8 top8 = (float8)(-INFINITY);
    for (int i = lid; i < blocks; i += GROUP)
        top8 = fmax(top8, vload8(i, src));
    tops[lid] = fmax(max_of_lanes(top8), extra < cols ? src[extra] : -INFINITY);
    barrier(CLK_LOCAL_MEM_FENCE);
    const float top = max_of_lanes(fmax(vload8(0, tops), vload8(1, tops)));

    float8 sum8 = (float8)(0.0f);
    for (int i = lid; i < blocks; i += GROUP)
        sum8 += exp(vload8(i, src) - top);
    const float last = extra < cols ? exp(src[extra] - top) : 0.0f;
    sums[lid] = sum_of_lanes(sum8) + last;
    barrier(CLK_LOCAL_MEM_FENCE);
    const float total = sum_of_lanes(vload8(0, sums) + vload8(1, sums));

    for (int i = lid; i < blocks; i += GROUP)
        vstore8(exp(vload8(i, src) - top) / total, i, dst);
    if (extra < cols)
        dst[extra] = last / total;
}
