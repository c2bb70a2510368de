/* A view is a tensor of 16-bit terms on five axes, and the box of it that one copy moves; see
 * views.py.
 *
 * In local memory a box is a slab of lines of 64 terms. Its first axis runs along each line, and
 * the others count the lines. What lies outside the view loads as zeros, and is not stored. With
 * HAS_BULK, one item starts a copy, by a tensor map that a set-up launch wrote. Without, all make
 * it at once. */
#include "../warps/slices.h"

typedef struct {
    index_t origin, pitches[5];
    int extents[5], box[5], strides[5];
} view_t;

typedef struct {
    int on[5];
} place_t;

#define FOR_EACH_AXIS UNROLL for (int axis = 0; axis < 5; ++axis)
#define LINE_CHUNKS 8
/* Each line has its chunks in another order, so that eight lines never meet in one bank. */
#define CHUNK_AT(line, chunk) ((line) * LINE_CHUNKS + ((chunk) ^ (line) % 8))

INLINE uint lines_of(view_t view)
{
    return view.box[1] * view.box[2] * view.box[3] * view.box[4];
}

INLINE place_t moved(place_t place, int axis, int distance)
{
    place.on[axis] += distance;
    return place;
}

/* Of a term in the box that starts at that corner. */
INLINE place_t place_in(view_t view, place_t corner, uint line, uint term)
{
    corner.on[0] += term;
    UNROLL for (int axis = 1; axis < 5; ++axis) {
        corner.on[axis] += line % view.box[axis] * view.strides[axis];
        line /= view.box[axis];
    }
    return corner;
}

INLINE bool lies_in(view_t view, place_t place)
{
    bool is_inside = true;
    FOR_EACH_AXIS is_inside &= (uint)place.on[axis] < view.extents[axis];
    return is_inside;
}

INLINE index_t offset_of(view_t view, place_t place)
{
    index_t offset = view.origin;
    FOR_EACH_AXIS offset += place.on[axis] * view.pitches[axis];
    return offset;
}

#if HAS_MMA
#define SHARED_ADDRESS(pointer) ((uint)(size_t)(pointer))
#endif
/* What the compiler's target lacks passes through it as comments; see ptx.py. */
#define LATE "// late: "

#if HAS_BULK
#define MAP_OF(name) ((__global uint*)maps + 32 * name##_MAP)
#define REPLACE(field, bits, operands, value)                                                      \
    __asm__ volatile(LATE "tensormap.replace.tile." field ".global.b1024.b" #bits " [%0], "        \
                     operands ";" ::"l"(map), value : "memory")
#define DESCRIBE_AXIS(axis)                                                                        \
    REPLACE("global_dim", 32, #axis ", %1", "r"(view.extents[axis]));                              \
    REPLACE("box_dim", 32, #axis ", %1", "r"((view.box[axis] - 1) * view.strides[axis] + 1));      \
    REPLACE("element_stride", 32, #axis ", %1", "r"(view.strides[axis]))
#define DESCRIBE_PITCH(before)                                                                     \
    REPLACE("global_stride", 64, #before ", %1", "l"(2 * (ulong)view.pitches[before + 1]))

INLINE void describe(__global uint* map, __global const void* buffer, view_t view)
{
    for (int word = 0; word < 32; ++word)
        map[word] = 0;
    REPLACE("global_address", 64, "%1", "l"((__global const ushort*)buffer + view.origin));
    REPLACE("rank", 32, "%1", "r"(5 - 1));
    /* Terms of 16 bits, and the order of CHUNK_AT. */
    REPLACE("elemtype", 32, "%1", "n"(1));
    REPLACE("swizzle_mode", 32, "%1", "n"(3));
    DESCRIBE_AXIS(0); DESCRIBE_AXIS(1); DESCRIBE_AXIS(2); DESCRIBE_AXIS(3); DESCRIBE_AXIS(4);
    DESCRIBE_PITCH(0); DESCRIBE_PITCH(1); DESCRIBE_PITCH(2); DESCRIBE_PITCH(3);
}

KERNEL(describe_views)(BUFFERS)
{
#define DESCRIBE(name) describe(MAP_OF(name), name##_BUFFER, name##_VIEW);
    FOR_EACH_VIEW(DESCRIBE)
    __asm__ volatile(LATE "fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
}

#define ON_MAP(name, text) __asm__ volatile(LATE text ::"l"(MAP_OF(name)) : "memory");
#define ACQUIRE_MAP(name) ON_MAP(name, "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;")
#define FETCH_MAP(name) ON_MAP(name, "prefetch.tensormap [%0];")

/* On every compute unit, which may remember another plan's map at that address. In the kernel
 * itself, these fences would take up to 2.5 us of each execution. */
KERNEL(acquire_views)(BUFFERS)
{
    FOR_EACH_VIEW(ACQUIRE_MAP)
}

#define CORNER_OPERANDS(corner)                                                                    \
    "r"(corner.on[0]), "r"(corner.on[1]), "r"(corner.on[2]), "r"(corner.on[3]), "r"(corner.on[4])
#define COUNTED ".shared::cluster.global.mbarrier::complete_tx::bytes "

INLINE void load_box(__local chunk_t* slab, __global uint* map, place_t corner, __local ulong* full)
{
    __asm__ volatile(LATE "cp.async.bulk.tensor.5d" COUNTED "[%0], [%1, {%3,%4,%5,%6,%7}], [%2];"
                     ::"r"(SHARED_ADDRESS(slab)), "l"(map), "r"(SHARED_ADDRESS(full)),
                       CORNER_OPERANDS(corner) : "memory");
}
#define LOAD_BOX(slab, lines, name, corner, signals)                                               \
    load_box(slab, MAP_OF(name), corner, &(signals)->full)

#define LOAD_CHUNKS(to, from, count, signals)                                                      \
    __asm__ volatile(LATE "cp.async.bulk" COUNTED "[%0], [%1], %2, [%3];"                          \
                     ::"r"(SHARED_ADDRESS(to)), "l"(from), "n"(16 * (count)),                      \
                       "r"(SHARED_ADDRESS(&(signals)->full)) : "memory")

INLINE void store_box(__local const chunk_t* slab, __global const uint* map, place_t corner)
{
    __asm__ volatile(LATE "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group"
                     " [%1, {%2, %3, %4, %5, %6}], [%0]; cp.async.bulk.commit_group;"
                     ::"r"(SHARED_ADDRESS(slab)), "l"(map), CORNER_OPERANDS(corner) : "memory");
}
#define STORE_BOX(slab, name, corner) if (ITEM == 0) store_box(slab, MAP_OF(name), corner)
/* Until no more than that many stores still read their slabs. */
#define AWAIT_STORES(unfinished)                                                                   \
    if (ITEM == 0)                                                                                 \
        __asm__ volatile(LATE "cp.async.bulk.wait_group.read %0;" ::"n"(unfinished) : "memory")
/* The copies reach local memory by a path of their own. */
#define FENCE_COPIES() __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory")

#else
#define AWAIT_STORES(unfinished)
#define FENCE_COPIES()
#define FOR_MY_CHUNKS(count) for (uint chunk = ITEM; chunk < (count); chunk += STORING_ITEMS)

/* Lines beyond the box, up to `lines`, become zeros too. */
INLINE void load_box(__local chunk_t* slab, uint lines, __global const void* buffer, view_t view,
                     place_t corner)
{
    UNROLL_ON_GPU FOR_MY_CHUNKS(lines * LINE_CHUNKS) {
        const uint line = chunk / LINE_CHUNKS;
        const place_t place = place_in(view, corner, line, chunk % LINE_CHUNKS * 8);
        const bool exists = line < lines_of(view) && lies_in(view, place);
        __global const ushort* from =
            (__global const ushort*)buffer + (exists ? offset_of(view, place) : 0);
        __local chunk_t* to = slab + CHUNK_AT(line, chunk % LINE_CHUNKS);
#if HAS_MMA
        __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                         ::"r"(SHARED_ADDRESS(to)), "l"(from), "r"(exists ? 16 : 0) : "memory");
#else
        *to = exists ? READ(uint, 4, from) : (chunk_t)0;
#endif
    }
}
#define LOAD_BOX(slab, lines, name, corner, signals)                                               \
    load_box(slab, lines, name##_BUFFER, name##_VIEW, corner)
#define LOAD_CHUNKS(to, from, count, signals) FOR_MY_CHUNKS(count) (to)[chunk] = (from)[chunk]

INLINE void store_box(__local const chunk_t* slab, __global void* buffer, view_t view,
                      place_t corner)
{
    FOR_MY_CHUNKS(lines_of(view) * LINE_CHUNKS) {
        const place_t place = place_in(view, corner, chunk / LINE_CHUNKS, chunk % LINE_CHUNKS * 8);
        if (lies_in(view, place))
            WRITE(uint, 4, (__global ushort*)buffer + offset_of(view, place)) =
                slab[CHUNK_AT(chunk / LINE_CHUNKS, chunk % LINE_CHUNKS)];
    }
}
#define STORE_BOX(slab, name, corner) store_box(slab, name##_BUFFER, name##_VIEW, corner)
#endif
