/* The inline PTX behind matrix_unit.h. Copies, and WGMMA's products, run in the background. */

#define QUOTED(text) #text
#define TEXT(macro) QUOTED(macro)
#define SHARED_ADDRESS(pointer) ((uint)(size_t)(pointer))

#if INTEGER_SUM
#define SUM_OPERAND "+r"
#else
#define SUM_OPERAND "+f"
#endif
#define OPERANDS_4(s, i) SUM_OPERAND(s[i]), SUM_OPERAND(s[i + 1]), SUM_OPERAND(s[i + 2]), SUM_OPERAND(s[i + 3])

#define END_COPIES() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_OWN_COPIES(unfinished) __asm__ volatile("cp.async.wait_group %0;" ::"n"(unfinished) : "memory")

/* Reads nothing, and writes zeros, where the chunk does not exist. */
INLINE void copy_chunk(__local chunk_t* to, __global const chunk_t* from, bool exists)
{
    __asm__ volatile("{.reg .pred absent; setp.eq.s32 absent, %2, 0;"
                     " cp.async.cg.shared.global [%0], [%1], 16, absent;}"
                     ::"r"(SHARED_ADDRESS(to)), "l"(from), "r"((int)exists) : "memory");
}

#if UNIT == UNIT_MMA
#define AWAIT_COPIES AWAIT_OWN_COPIES
#define AWAIT_PRODUCTS(unfinished)
#define CLAIM_SUMS(sums)

#define FORM_f16 "m16n8k16.row.col.f32.f16.f16.f32"
#define FORM_i8 "m16n8k32.row.col.s32.s8.s8.s32"
#define FORM_u8 "m16n8k32.row.col.s32.u8.s8.s32"
#define MMA(sums, first, a, b)                                                                     \
    __asm__("mma.sync.aligned." JOIN(FORM_, SOURCE_DTYPE)                                          \
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
            : OPERANDS_4(sums, first) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

/* Each eight items of a warp name the lines of one 8 x 8 matrix, and all get a part of all four. */
INLINE uint4 load_matrices(__local const chunk_t* line)
{
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(SHARED_ADDRESS(line)) : "memory");
    return (uint4)(x, y, z, w);
}

INLINE void multiply(block_sums_t* sums, __local const chunk_t* source, __local const chunk_t* weights)
{
    const uint item = get_local_id(0), lane = item % 32;
    UNROLL for (int chunk = 0; chunk < LINE_CHUNKS; chunk += 2) {
        uint4 rows[BLOCKS];
        FOR_EACH_BLOCK rows[block] =
            load_matrices(source + CHUNK_AT(WARP_LINE(item, block) + lane % 16, chunk + lane / 16));
        UNROLL for (int line = 0; line < PANEL; line += 16) {
            const uint4 columns =
                load_matrices(weights + CHUNK_AT(line + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
            FOR_EACH_BLOCK {
                MMA(sums[block], line / 2, rows[block], columns.lo);
                MMA(sums[block], line / 2 + 4, rows[block], columns.hi);
            }
        }
    }
}

#else
/* The compiler's target lacks these instructions, so they pass through it as comments; see ptx.py. */
#define LATE "// late: "
#define WGMMA(text) __asm__ volatile(LATE "wgmma." text ::: "memory")

/* The tensor cores read local memory by a path of their own, which needs its own fence. */
#define AWAIT_COPIES(unfinished)                                                                   \
    AWAIT_OWN_COPIES(unfinished);                                                                  \
    __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define AWAIT_PRODUCTS(unfinished) WGMMA("wait_group.sync.aligned " TEXT(unfinished) ";")
/* Keeps the compiler from moving a use of the sums past this point. */
#define CLAIM_SUMS(sums) FOR_EACH_SUM __asm__ volatile("" : SUM_OPERAND(sums[block][sum]) :: "memory")

#define FORM_f16 "k16.f32.f16.f16"
#define FORM_i8 "k32.s32.s8.s8"
#define FORM_u8 "k32.s32.u8.s8"
/* Add to the sums; for floats, also neither negate nor transpose the operands. */
#if INTEGER_SUM
#define MODIFIERS "1"
#else
#define MODIFIERS "1, 1, 1, 0, 0"
#endif

/* By the number of columns: the operands, and their names in the instruction. */
#define PANEL_OPERANDS_32(s, i) OPERANDS_4(s, i), OPERANDS_4(s, i + 4), OPERANDS_4(s, i + 8), OPERANDS_4(s, i + 12)
#define PANEL_OPERANDS_64(s, i) PANEL_OPERANDS_32(s, i), PANEL_OPERANDS_32(s, i + 16)
#define PANEL_OPERANDS_128(s, i) PANEL_OPERANDS_64(s, i), PANEL_OPERANDS_64(s, i + 32)
#define PANEL_OPERANDS_256(s, i) PANEL_OPERANDS_128(s, i), PANEL_OPERANDS_128(s, i + 64)
#define SUMS_32                                                                                    \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define SUMS_64 SUMS_32                                                                            \
    ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_128 SUMS_64                                                                           \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48"        \
    ", %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SUMS_256 SUMS_128                                                                          \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80"        \
    ", %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97"        \
    ", %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112"     \
    ", %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126"         \
    ", %127"
#define TILES_32 "%16, %17"
#define TILES_64 "%32, %33"
#define TILES_128 "%64, %65"
#define TILES_256 "%128, %129"

/* An address, then 1024 bytes from eight lines to the next eight, and CHUNK_AT's order. */
INLINE ulong descriptor(__local const chunk_t* first)
{
    return upsample((1u << 30) | (1024 / 16), (1u << 16) | (SHARED_ADDRESS(first) / 16 % (1 << 14)));
}

INLINE void multiply(block_sums_t* sums, __local const chunk_t* source, __local const chunk_t* weights)
{
    const ulong rows = descriptor(source + BLOCK_LINE((uint)get_local_id(0), 0) * LINE_CHUNKS);
    const ulong columns = descriptor(weights);
    WGMMA("fence.sync.aligned;");
    UNROLL for (int chunk = 0; chunk < LINE_CHUNKS; chunk += 2)
        FOR_EACH_BLOCK
            __asm__ volatile(LATE "wgmma.mma_async.sync.aligned.m64n" TEXT(PANEL) JOIN(FORM_, SOURCE_DTYPE)
                             " {" JOIN(SUMS_, PANEL) "}, " JOIN(TILES_, PANEL) ", " MODIFIERS ";"
                             : JOIN(PANEL_OPERANDS_, PANEL)(sums[block], 0)
                             : "l"(rows + block * 64 * LINE_CHUNKS + chunk), "l"(columns + chunk)
                             : "memory");
    WGMMA("commit_group.sync.aligned;");
}
#endif
