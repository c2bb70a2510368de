/* A crew multiplies 64 lines by `columns` lines, over the n-th 16 terms. Its four warps each hold
 * the sums of 16 lines as fragments.h says, four for every 8 columns. The 64 lines lie in local
 * memory for MULTIPLY, and are fragments for MULTIPLY_HELD. Unless `adds`, the sums start anew.
 *
 * With HAS_BULK the `instruction` is a wgmma of crews.py, and runs in the background. */
#include "ring.h"

#define WARP_LINE (ITEM / 32 % 4 * 16)
#define OWN_LINE(second) (WARP_LINE + QUAD + 8 * (second))

/* Slabs that each have that many lines. If `across`, it is their lines that are the terms. */
typedef struct {
    __local const chunk_t* slabs;
    uint lines;
    bool across;
} operand_t;

INLINE operand_t operand(__local const chunk_t* slabs, uint lines, bool across)
{
    const operand_t made = {slabs, lines, across};
    return made;
}

#if HAS_BULK
/* An address; the distance between slabs; 1024 bytes from eight lines to the next; CHUNK_AT's
 * order. */
INLINE ulong descriptor(operand_t of, uint n)
{
    const uint skipped =
        of.across ? 16 * n * LINE_CHUNKS : n / 4 * of.lines * LINE_CHUNKS + n % 4 * 2;
    const uint between = of.across ? of.lines * LINE_CHUNKS : 1;
    return upsample((1u << 30) | (1024 / 16),
                    SHARED_ADDRESS(of.slabs) / 16 % (1 << 14) + (between << 16) + skipped);
}

#define MULTIPLY(instruction, sums, columns, a, b, n, adds)                                        \
    instruction(sums, descriptor(a, n), descriptor(b, n), adds)
#define MULTIPLY_HELD(instruction, sums, columns, a, b, n, adds)                                   \
    instruction(sums, a, descriptor(b, n), adds)
#define BEGIN_PRODUCTS() __asm__ volatile(LATE "wgmma.fence.sync.aligned;" ::: "memory")
#define END_PRODUCTS() __asm__ volatile(LATE "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(unfinished)                                                                 \
    __asm__ volatile(LATE "wgmma.wait_group.sync.aligned %0;" ::"n"(unfinished) : "memory")
/* Keeps the compiler from moving work on those registers past this point. */
#define PIN(constraint, values, count)                                                             \
    UNROLL for (int pinned = 0; pinned < (count); ++pinned)                                        \
        __asm__ volatile("" : constraint((values)[pinned]) :: "memory")

#else
#define BEGIN_PRODUCTS()
#define END_PRODUCTS()
#define AWAIT_PRODUCTS(unfinished)
#define PIN(constraint, values, count)

INLINE __local const chunk_t* chunk_with(operand_t of, uint index, uint term)
{
    const uint line = of.across ? term : index, along = of.across ? index : term;
    return of.slabs + along / 64 * of.lines * LINE_CHUNKS + CHUNK_AT(line, along % 64 / 8);
}

#if HAS_MMA
/* Each eight lanes name the lines of one 8 x 8 quarter. */
INLINE uint4 load_fragment(operand_t of, uint first, uint n)
{
    const uint index = first + ITEM / 8 % 2 * 8, term = 16 * n + ITEM / 16 % 2 * 8, line = ITEM % 8;
    const uint address = SHARED_ADDRESS(of.across ? chunk_with(of, index, term + line) :
                                        chunk_with(of, index + line, term));
    uint x, y, z, w;
#define LOAD_QUARTERS(way)                                                                         \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" way ".shared.b16 {%0, %1, %2, %3}, [%4];"     \
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(address) : "memory")
    if (of.across)
        LOAD_QUARTERS(".trans");
    else
        LOAD_QUARTERS("");
    return (uint4)(x, y, z, w);
}

INLINE void multiply(float* sums, uint columns, uint4 a, operand_t b, uint n, bool adds)
{
    UNROLL for (uint sum = 0; sum < columns / 2; ++sum)
        sums[sum] = adds ? sums[sum] : 0.0f;
    UNROLL for (uint column = 0; column < columns; column += 16) {
        const uint4 both = load_fragment(b, column, n);
        mma(sums + column / 2, a, both.xz);
        mma(sums + column / 2 + 4, a, both.yw);
    }
}
#define MULTIPLY(instruction, sums, columns, a, b, n, adds)                                        \
    multiply(sums, columns, load_fragment(a, WARP_LINE, n), b, n, adds)
#define MULTIPLY_HELD(instruction, sums, columns, a, b, n, adds)                                   \
    multiply(sums, columns, a, b, n, adds)

#else
/* The terms of two neighbouring lines, the first of which is even. */
INLINE void load_lines(float16* lines, operand_t of, uint index, uint n)
{
    if (of.across) {
        uint pairs[16];
        UNROLL for (uint i = 0; i < 16; ++i)
            pairs[i] = ((__local const uint*)chunk_with(of, index, 16 * n + i))[index % 8 / 2];
        lines[0] = widened_line(convert_ushort16(vload16(0, pairs) & 0xFFFFu));
        lines[1] = widened_line(convert_ushort16(vload16(0, pairs) >> 16));
    } else
        UNROLL for (uint i = 0; i < 2; ++i) {
            const chunk_t both[2] = {*chunk_with(of, index + i, 16 * n),
                                     *chunk_with(of, index + i, 16 * n + 8)};
            lines[i] = widened_line(vload16(0, (const ushort*)both));
        }
}

INLINE float16 load_line(operand_t of, uint index, uint n)
{
    float16 lines[2];
    load_lines(lines, of, index / 2 * 2, n);
    return index % 2 ? lines[1] : lines[0];
}

INLINE void multiply(float* sums, uint columns, float16 first, float16 second, operand_t b, uint n,
                     bool adds)
{
    NO_UNROLL for (uint eight = 0; eight < columns / 8; ++eight) {
        float16 others[2];
        load_lines(others, b, 8 * eight + 2 * MEMBER, n);
        const float4 products = sums_of_products(first, second, others[0], others[1]);
        vstore4(adds ? vload4(eight, sums) + products : products, eight, sums);
    }
}
#define MULTIPLY(instruction, sums, columns, a, b, n, adds)                                        \
    multiply(sums, columns, load_line(a, OWN_LINE(0), n), load_line(a, OWN_LINE(1), n), b, n, adds)
#define MULTIPLY_HELD(instruction, sums, columns, a, b, n, adds)                                   \
    do {                                                                                           \
        publish(exchange, a);                                                                      \
        multiply(sums, columns, read_line(exchange, QUAD, 0), read_line(exchange, QUAD, 1), b, n,  \
                 adds);                                                                            \
    } while (0)
#endif
#endif
