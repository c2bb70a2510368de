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
INLINE void load_line(float* terms, operand_t of, uint index, uint n)
{
    if (of.across)
        for (uint i = 0; i < 16; ++i) {
            __local const ushort* run = (__local const ushort*)chunk_with(of, index, 16 * n + i);
            terms[i] = widened_pair((uint)run[index % 8]).x;
        }
    else
        for (uint i = 0; i < 8; ++i) {
            __local const uint* pairs = (__local const uint*)chunk_with(of, index, 16 * n + 2 * i);
            vstore2(widened_pair(pairs[i % 4]), i, terms);
        }
}

INLINE void multiply(float* sums, uint columns, const float* own, operand_t b, uint n, bool adds)
{
    NO_UNROLL for (uint pair = 0; pair < columns / 4; ++pair) {
        float other[16];
        load_line(other, b, pair / 2 * 8 + 2 * MEMBER + pair % 2, n);
        for (uint second = 0; second < 2; ++second) {
            float* sum = sums + pair / 2 * 4 + 2 * second + pair % 2;
            *sum = sum_of_products(own + 16 * second, other) + (adds ? *sum : 0.0f);
        }
    }
}
#define WITH_OWN_LINES(reading, sums, columns, b, n, adds)                                         \
    do {                                                                                           \
        float own[32];                                                                             \
        for (uint second = 0; second < 2; ++second)                                                \
            reading;                                                                               \
        multiply(sums, columns, own, b, n, adds);                                                  \
    } while (0)
#define MULTIPLY(instruction, sums, columns, a, b, n, adds)                                        \
    WITH_OWN_LINES(load_line(own + 16 * second, a, OWN_LINE(second), n), sums, columns, b, n, adds)
#define MULTIPLY_HELD(instruction, sums, columns, a, b, n, adds)                                   \
    do {                                                                                           \
        publish(exchange, a);                                                                      \
        WITH_OWN_LINES(read_line(own + 16 * second, exchange, QUAD, second), sums, columns, b, n,  \
                       adds);                                                                      \
    } while (0)
#endif
#endif
