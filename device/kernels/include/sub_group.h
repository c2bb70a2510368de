/* A work-group of 16 lanes that pass values to each other and read memory together.
 *
 * SUB_GROUPS says whose operations do that: INTEL, KHRONOS or PTX; LOCAL uses local memory. Every
 * lane must reach every call, with the same arguments apart from the values. */
#include "memory.h"

#define LANES 16
#define PROVIDER_INTEL 1
#define PROVIDER_KHRONOS 2
#define PROVIDER_PTX 3
#define PROVIDER JOIN(PROVIDER_, SUB_GROUPS)

#if PROVIDER == PROVIDER_INTEL
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
#define SIZE_OF_SUB_GROUP __attribute__((intel_reqd_sub_group_size(LANES)))
#define IN_ONE_SUB_GROUP 1
#define NATIVE_LANE get_sub_group_local_id()
#define NATIVE_BROADCAST intel_sub_group_shuffle
#define NATIVE_SUM sub_group_reduce_add
#define NATIVE_MAX sub_group_reduce_max

#elif PROVIDER == PROVIDER_KHRONOS
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
/* This extension cannot ask for a size, so narrower sub-groups fall back to local memory. */
#define SIZE_OF_SUB_GROUP
#define IN_ONE_SUB_GROUP (get_num_sub_groups() == 1)
#define NATIVE_LANE get_sub_group_local_id()
#define NATIVE_BROADCAST sub_group_broadcast
#define NATIVE_SUM sub_group_reduce_add
#define NATIVE_MAX sub_group_reduce_max

#elif PROVIDER == PROVIDER_PTX
/* The work-group is the lower half of one warp. */
#define SIZE_OF_SUB_GROUP
#define IN_ONE_SUB_GROUP 1
#define NATIVE_LANE get_local_id(LANE_AXIS)
INLINE float NATIVE_BROADCAST(float value, uint lane)
{
    float theirs;
    __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, 0xffff;" : "=f"(theirs) : "f"(value), "r"(lane));
    return theirs;
}
#define DEFINE_BUTTERFLY(name, combined)                                                           \
    INLINE float name(float mine)                                                                  \
    {                                                                                              \
        UNROLL for (uint reach = LANES / 2; reach > 0; reach /= 2) {                               \
            const float theirs = NATIVE_BROADCAST(mine, NATIVE_LANE ^ reach);                      \
            mine = combined;                                                                       \
        }                                                                                          \
        return mine;                                                                               \
    }
DEFINE_BUTTERFLY(NATIVE_SUM, mine + theirs)
DEFINE_BUTTERFLY(NATIVE_MAX, fmax(mine, theirs))

#else
#define SIZE_OF_SUB_GROUP
#define IN_ONE_SUB_GROUP 0
#define NATIVE_LANE 0
#define NATIVE_BROADCAST(value, lane) (value)
#define NATIVE_SUM(value) (value)
#define NATIVE_MAX(value) (value)
#endif

#define SUB_GROUP_KERNEL(name)                                                                     \
    __attribute__((reqd_work_group_size(LANE_AXIS ? 1 : LANES, LANE_AXIS ? LANES : 1, 1)))         \
    SIZE_OF_SUB_GROUP KERNEL(name)
#define LANE ((int)(IN_ONE_SUB_GROUP ? NATIVE_LANE : get_local_id(LANE_AXIS)))

/* Offers each lane's `count` values to from_lane. `exchange` has room for count * LANES. */
INLINE void share(const float* mine, int count, __local float* exchange)
{
    if (!IN_ONE_SUB_GROUP) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < count; ++i)
            exchange[i * LANES + LANE] = mine[i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* The i-th of the values that a lane last shared. */
INLINE float from_lane(int lane, const float* mine, int i, __local const float* exchange)
{
    return IN_ONE_SUB_GROUP ? NATIVE_BROADCAST(mine[i], (uint)lane) : exchange[i * LANES + lane];
}

#define DEFINE_LANE_REDUCTION(name, native, combined)                                              \
    INLINE float name(float mine, __local float* exchange)                                         \
    {                                                                                              \
        if (IN_ONE_SUB_GROUP)                                                                      \
            return native(mine);                                                                   \
        share(&mine, 1, exchange);                                                                 \
        float result = exchange[0];                                                                \
        for (int lane = 1; lane < LANES; ++lane)                                                   \
            result = combined;                                                                     \
        return result;                                                                             \
    }
DEFINE_LANE_REDUCTION(sum_of_lanes, NATIVE_SUM, result + exchange[lane])
DEFINE_LANE_REDUCTION(max_of_lanes, NATIVE_MAX, fmax(result, exchange[lane]))

/* Lane l gets the element at offset + l. The offset is a multiple of 16. */
#define BLOCK_READ(buffer, offset) JOIN(block_read_, DTYPE_OF_##buffer)(buffer + (offset))

INLINE float block_read_f32(__global const float* at)
{
#if PROVIDER == PROVIDER_INTEL
    return as_float(intel_sub_group_block_read((__global const uint*)at));
#else
    return at[LANE];
#endif
}

INLINE float block_read_f16(__global const half* at)
{
#if SHORT_BLOCK_READS
    const ushort bits = intel_sub_group_block_read_us((__global const ushort*)at);
    return vload_half(0, (__private const half*)&bits);
#else
    return vload_half(LANE, at);
#endif
}
