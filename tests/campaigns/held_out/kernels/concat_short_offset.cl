#ifdef FAULTY
typedef ushort coordinate;
#else
typedef uint coordinate;
#endif

__kernel void concat(__global const float* src, __global float* dst, const uint count,
                     const uint inner, const uint extent, const uint out_extent, const uint start)
{
    const uint i = get_global_id(0);
    if (i >= count)
        return;
    const coordinate origin = start;
    const uint slab = extent * inner;
    dst[(i / slab * out_extent + origin) * inner + i % slab] = src[i];
}
