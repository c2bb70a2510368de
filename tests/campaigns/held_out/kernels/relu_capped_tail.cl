__kernel void relu_f16(__global const half* src, __global half* dst, const int count,
                       const int leaky, const float slope)
{
    const int item = get_global_id(0), items = get_global_size(0), vectors = count / 8;
    for (int v = item; v < vectors; v += items) {
        const float8 x = vload_half8(v, src);
        const float8 below = leaky ? x * slope : (float8)(0.0f);
        vstore_half8_rte(select(x, below, x < 0.0f), v, dst);
    }
#ifdef FAULTY
    if (item != vectors)
#else
    if (item != vectors % items)
#endif
        return;
    for (int i = vectors * 8; i < count; ++i) {
        const float x = vload_half(i, src);
        vstore_half_rte(x < 0.0f ? (leaky ? x * slope : 0.0f) : x, i, dst);
    }
}
