#define LANES 64

#ifdef FAULTY
typedef ushort lane_sum;
#else
typedef uint lane_sum;
#endif

__kernel void global_average(__global const uchar* src, __global uchar* dst, const uint area)
{
    __local uint partial[LANES];
    const uint lane = get_local_id(0), plane = get_group_id(0);
    lane_sum sum = 0;
    for (uint i = lane; i < area; i += LANES)
        sum += src[plane * area + i];
    partial[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
        uint total = 0;
        for (int i = 0; i < LANES; ++i)
            total += partial[i];
        dst[plane] = convert_uchar_sat((total + area / 2) / area);
    }
}
