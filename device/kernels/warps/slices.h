/* A long sum may be cut into SLICES, each a job of its own. Whichever work-group ends its slice
 * last adds them all up, in a fixed order, which saves a second launch.
 *
 * OpenCL C promises nothing of what another work-group has written. So without PTX, one work-group
 * takes all the slices of a tile in turn. */
#include "fragments.h"

#if HAS_MMA
/* For the first `count` items of the work-group. */
#define WAIT_FOR_ITEMS(count) __asm__ volatile("bar.sync 1, %0;" ::"n"(count) : "memory")
#else
#define WAIT_FOR_ITEMS(count) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

#ifdef COUNTERS_SIZE
/* Each counter wraps round to 0 in every execution. */
KERNEL(clear_counters)(BUFFERS)
{
    if (get_global_id(0) < COUNTERS_SIZE)
        counters[get_global_id(0)] = 0;
}
#endif

#if HAS_MMA
INLINE uint counted(__global int* counter, uint count)
{
    uint earlier;
    __asm__ volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier) : "l"(counter), "r"(count - 1) : "memory");
    return earlier;
}
#endif

#if SLICES > 1 && HAS_MMA
/* At the start of a job, so that its end does not wait for memory. */
#define FETCH_COUNTER(tile) if (ITEM == 0) PREFETCH(counters + (tile))
#else
#define FETCH_COUNTER(tile)
#endif

#if SLICES > 1
/* All STORING_ITEMS ask, once they have stored their slice's sums. */
INLINE bool is_last_slice(index_t tile, uint slice, BUFFERS)
{
    WAIT_FOR_ITEMS(STORING_ITEMS);
#if HAS_MMA
    uint is_last = ITEM == 0 && counted(counters + tile, SLICES) == SLICES - 1;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, 1, %1, p;"
                     " selp.u32 %0, 1, 0, p;}"
                     : "+r"(is_last) : "n"(STORING_ITEMS) : "memory");
    return is_last;
#else
    return slice == SLICES - 1;
#endif
}
#endif
