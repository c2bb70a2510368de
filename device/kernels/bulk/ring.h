/* Tiles pass through a ring of stages in local memory, to CREWS warpgroups of 128 items.
 *
 * With HAS_BULK, an item of one more warpgroup runs ahead and fills the stages, even with the next
 * job's tiles. Each stage has two signals, whose phases flip at every round. Without, the crews
 * fill a stage themselves when they come to need it. */
#include "views.h"

typedef struct {
    ulong full, empty;
} signals_t;

typedef struct {
    uint stage, phase;
} cursor_t;

INLINE cursor_t next_stage(cursor_t at, uint stages)
{
    const bool wraps = at.stage + 1 == stages;
    const cursor_t next = {wraps ? 0 : at.stage + 1, at.phase ^ wraps};
    return next;
}

/* The n-th of count x others places, which go through `band` of the first kind before the next of
 * the others. Jobs that run together then share what they read. */
INLINE uint2 in_bands(uint n, uint count, uint others, uint band)
{
    const uint first = n / (band * others) * band, within = n % (band * others);
    if (count % band && first + band > count)
        return (uint2)(first + within % (count % band), within / (count % band));
    return (uint2)(first + within % band, within / band);
}

#if COMPUTE_CAPABILITY == 90
#define DIRECTIVE(text, value) __asm__ volatile(LATE "entry " text " %0" ::"n"(value))
#else
#define DIRECTIVE(text, value)
#endif

#if HAS_BULK
#define GROUP_SIZE (STORING_ITEMS + 128)
#define SLABS_ALIGNED __attribute__((aligned(1024)))

/* So that the compiler knows it to be the same in a whole warp. */
INLINE uint own_crew(void)
{
    uint crew = ITEM / 128;
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(crew));
    return crew;
}

INLINE void open_ring(__local signals_t* signals, uint count, BUFFERS)
{
    DIRECTIVE(".maxnreg", ENTRY_REGISTERS);
    if (ITEM == STORING_ITEMS) {
        FOR_EACH_VIEW(FETCH_MAP)
    }
    if (ITEM < count)
        __asm__ volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%0 + 8], %1;"
                         ::"r"(SHARED_ADDRESS(signals + ITEM)), "n"(4 * CREWS) : "memory");
    FENCE_COPIES();
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* The filling warpgroup leaves most of its registers to the crews. */
#define YIELD_REGISTERS()                                                                          \
    __asm__ volatile(LATE "setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(FILLER_REGISTERS))
#define TAKE_REGISTERS()                                                                           \
    __asm__ volatile(LATE "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CREW_REGISTERS))

INLINE void await_phase(__local ulong* signal, uint phase)
{
    __asm__ volatile("{.reg .pred p; WAIT: mbarrier.try_wait.parity.shared.b64 p, [%0], %1;"
                     " @!p bra WAIT;}"
                     ::"r"(SHARED_ADDRESS(signal)), "r"(phase) : "memory");
}

#define AWAIT_EMPTY(signals, at) await_phase(&(signals)[at.stage].empty, at.phase ^ 1)
/* The stage is full once that many bytes have come. */
#define EXPECT(signals, at, bytes)                                                                 \
    __asm__ volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"                           \
                     ::"r"(SHARED_ADDRESS(&(signals)[at.stage].full)),                             \
                         "r"((uint)(bytes)) : "memory")
#define RECEIVE(signals, at, filling) await_phase(&(signals)[at.stage].full, at.phase)

/* The stage is empty once each warp has done this. */
INLINE void free_stage(__local signals_t* signals, cursor_t at)
{
    __asm__ volatile("{.reg .pred p; setp.eq.u32 p, %1, 0; @p mbarrier.arrive.shared.b64 _, [%0];}"
                     ::"r"(SHARED_ADDRESS(&signals[at.stage].empty)), "r"(ITEM % 32) : "memory");
}

#else
#define GROUP_SIZE STORING_ITEMS
#define SLABS_ALIGNED
#define own_crew() (ITEM / 128)
#define open_ring(signals, count, buffers) DIRECTIVE(".minnctapersm", 1)
#define TAKE_REGISTERS()
#define free_stage(signals, at)
#if HAS_MMA
#define AWAIT_OWN_COPIES() __asm__ volatile("cp.async.wait_all;" ::: "memory")
#else
#define AWAIT_OWN_COPIES()
#endif
#define RECEIVE(signals, at, filling)                                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    filling;                                                                                       \
    AWAIT_OWN_COPIES();                                                                            \
    barrier(CLK_LOCAL_MEM_FENCE)
#endif
