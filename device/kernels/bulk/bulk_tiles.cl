/* A job multiplies LEFT_LINES lines by RIGHT_LINES, over one slice of the steps, and each
 * work-group takes job after job. The left lines are rows of the source and the right ones columns
 * of the weights, but codes are on the left, since that side may come from registers. */
#include "layer_output.h"
#include "results.h"

#define LEFT_LINES (64 * BLOCKS * CREWS)
#define RIGHT_CHUNKS (RIGHT_PIECES * RIGHT_PIECE_LINES * LINE_CHUNKS)
#define SUMS (RIGHT_LINES / 2)
#define TILES (GROUPS * LEFT_TILES * RIGHT_TILES)
#define FOR_EACH_BLOCK UNROLL_ON_GPU for (int block = 0; block < BLOCKS; ++block)
#define FOR_EACH_FRAGMENT UNROLL_ON_GPU for (int n = 0; n < 4; ++n) FOR_EACH_BLOCK

typedef struct {
    uint tile, slice, group, left, right, first_step, end_step;
} job_t;

INLINE job_t job_of(uint number)
{
    const uint tile = number % TILES, slice = SLICES > 1 ? number / TILES : 0;
    const uint2 place = in_bands(tile % (LEFT_TILES * RIGHT_TILES), LEFT_TILES, RIGHT_TILES, BAND);
    const job_t job = {tile, slice, tile / (LEFT_TILES * RIGHT_TILES), place.x, place.y,
                       slice * STEPS / SLICES, (slice + 1) * STEPS / SLICES};
    return job;
}

/* A tile is one box, or if it is `across`, boxes of 64 that lie side by side. */
#define LOAD_TILE(side, to)                                                                        \
    UNROLL_ON_GPU for (int piece = 0; piece < side##_PIECES; ++piece)                              \
        LOAD_BOX(to + piece * 64 * LINE_CHUNKS, side##_PIECE_LINES, side,                          \
                 moved(side##_CORNER(job, step), 0, 64 * piece), signals)

#ifdef CODE_BITS
#define TERM_OF(member, fragment, i) (16 * (fragment) + 2 * (member) + (i) / 2 * 8 + (i) % 2)
#include "../warps/packed_codes.h"
#define LEFT_CHUNKS (PANEL_BLOCKS * BLOCK_CHUNKS)
#define LEFT_BYTES (16 * LEFT_CHUNKS)
#else
#define LEFT_CHUNKS (LEFT_LINES * LINE_CHUNKS)
#define LEFT_BYTES (128 * LEFT_PIECES * lines_of(LEFT_VIEW))
#endif

INLINE void fill(__local chunk_t* left, __local chunk_t* right, __local signals_t* signals,
                 job_t job, uint step, BUFFERS)
{
#ifdef CODE_BITS
    LOAD_CHUNKS(left, (__global const chunk_t*)packed + FIRST_CHUNK(job.left, step), LEFT_CHUNKS,
                signals);
#else
    LOAD_TILE(LEFT, left);
#endif
    LOAD_TILE(RIGHT, right);
}
#define FILL(at)                                                                                   \
    fill(lefts[at.stage], rights[at.stage], signals + at.stage, job, step, PASS_BUFFERS)

#ifdef BIAS_SIZE
/* A place outside the output takes the bias of one inside. */
INLINE index_t bias_offset(place_t place)
{
    UNROLL for (int axis = HAS_WHOLE_COLUMNS; axis < 5; ++axis)
        place.on[axis] = min(place.on[axis], BIAS_VIEW.extents[axis] - (axis ? 1 : BIAS_WIDTH));
    return offset_of(BIAS_VIEW, place);
}
#endif

INLINE float2 finished_pair(float2 sums, place_t corner, uint line, uint column, BUFFERS)
{
    float2 values = SUM_FACTOR * sums;
#ifdef BIAS_SIZE
    const place_t place = place_in(BIAS_VIEW, corner, line, column);
#if BIAS_WIDTH == 2
    values += BIAS_FACTOR * LOAD_VECTOR(2, bias, bias_offset(place));
#else
    values += BIAS_FACTOR * (float2)(LOAD(bias, bias_offset(place)),
                                     LOAD(bias, bias_offset(moved(place, 0, 1))));
#endif
#endif
    return ACTIVATE_VECTOR(2, values);
}

/* The n-th pair of an item's sums in a block that are neighbours in a line of the result. */
#define FOR_EACH_PAIR(first, count) UNROLL_ON_GPU for (int i = 0, n = first; i < (count); ++i, ++n)
#define FIRST_LEFT_LINE ((crew * BLOCKS + block) * 64)
#ifdef CODE_BITS
#define FIRST_SUM (n / 2 * 4 + n % 2)
#define SECOND_SUM (FIRST_SUM + 2)
#define PAIR_LINE (n / 2 * 8 + 2 * MEMBER + n % 2)
#define PAIR_COLUMN (FIRST_LEFT_LINE + WARP_LINE + 2 * QUAD)
#else
#define FIRST_SUM (2 * n)
#define SECOND_SUM (FIRST_SUM + 1)
#define PAIR_LINE (FIRST_LEFT_LINE + OWN_LINE(n % 2))
#define PAIR_COLUMN (n / 2 * 8 + 2 * MEMBER)
#endif
#define PAIR ((float2)(sums[block][FIRST_SUM], sums[block][SECOND_SUM]))

GROUP_OF(GROUP_SIZE) VECTORISED(int4)
KERNEL(KERNEL_NAME)(BUFFERS)
{
    __local chunk_t rights[STAGES][RIGHT_CHUNKS] SLABS_ALIGNED;
    __local chunk_t lefts[STAGES][LEFT_CHUNKS] SLABS_ALIGNED;
    DECLARE_STAGING;
    __local signals_t signals[STAGES];
    DECLARE_EXCHANGE(STORING_ITEMS);
    const uint crew = own_crew();
    uint number = get_group_id(0);
    cursor_t at = {0, 0};
    open_ring(signals, STAGES, PASS_BUFFERS);

#if HAS_BULK
    if (crew == CREWS) {
        YIELD_REGISTERS();
        if (ITEM == STORING_ITEMS) {
            NO_UNROLL for (; number < TILES * SLICES; number += WORKERS) {
                const job_t job = job_of(number);
                NO_UNROLL for (uint step = job.first_step; step < job.end_step; ++step) {
                    AWAIT_EMPTY(signals, at);
                    EXPECT(signals, at, LEFT_BYTES + 128 * RIGHT_PIECES * lines_of(RIGHT_VIEW));
                    FILL(at);
                    at = next_stage(at, STAGES);
                }
            }
        }
        return;
    }
#endif
    TAKE_REGISTERS();

    NO_UNROLL do {
        const job_t job = job_of(number);
        const place_t corner = RESULT_CORNER(job, 0);
#ifdef BIAS_SIZE
        if (16 * ITEM < RESULT_COLUMNS)
            PREFETCH(bias + bias_offset(moved(corner, 0, 16 * ITEM)));
#endif
        FETCH_COUNTER(job.tile);
        float sums[BLOCKS][SUMS];
        cursor_t last = at;
        uint step = job.first_step;
        /* PoCL 5.0 miscompiles a barrier in a loop that might not run. */
        NO_UNROLL do {
            RECEIVE(signals, at, FILL(at));
            const operand_t right = operand(rights[at.stage], 64, RIGHT_ACROSS);
            const bool is_first = step == job.first_step;
#ifdef CODE_BITS
            uint4 held[BLOCKS][4];
            FOR_EACH_BLOCK {
                const uint first = (FIRST_LEFT_LINE + WARP_LINE) / 16 * BLOCK_CHUNKS;
                __local const chunk_t* chunks = lefts[at.stage] + first;
                __local const scales_t* scales =
                    (__local const scales_t*)(chunks + 32 * CODE_CHUNKS);
                const chunk_t codes[2] =
                    {chunks[ITEM % 32], chunks[32 * (CODE_CHUNKS - 1) + ITEM % 32]};
                UNROLL_ON_GPU for (int n = 0; n < 4; ++n)
                    held[block][n] = decoded_fragment(codes, scales[SCALES_PLACE(QUAD, 16 * n)], n);
            }
            FOR_EACH_BLOCK PIN("+r", (uint*)held[block], 16);
            BEGIN_PRODUCTS();
            FOR_EACH_FRAGMENT MULTIPLY_HELD(PRODUCT, sums[block], RIGHT_LINES, held[block][n],
                                            right, n, n || !is_first);
            END_PRODUCTS();
            /* The products read the fragments to the end. Meanwhile, another crew decodes. */
            AWAIT_PRODUCTS(0);
            free_stage(signals, at);
#else
            BEGIN_PRODUCTS();
            FOR_EACH_FRAGMENT {
                const operand_t left =
                    operand(lefts[at.stage] + FIRST_LEFT_LINE * LINE_CHUNKS, 64, LEFT_ACROSS);
                MULTIPLY(PRODUCT, sums[block], RIGHT_LINES, left, right, n, n || !is_first);
            }
            END_PRODUCTS();
            AWAIT_PRODUCTS(1);
            if (!is_first)
                free_stage(signals, last);
#endif
            last = at;
            at = next_stage(at, STAGES);
        } while (++step < job.end_step);
#ifndef CODE_BITS
        AWAIT_PRODUCTS(0);
        free_stage(signals, last);
#endif
        FOR_EACH_BLOCK PIN("+f", sums[block], SUMS);

#if SLICES > 1
#define FOR_MY_FOURS FOR_EACH_BLOCK UNROLL_ON_GPU for (int four = 0; four < SUMS / 4; ++four)
#define SLICED(slice) kept[(((slice) * BLOCKS + block) * (SUMS / 4) + four) * STORING_ITEMS]
        __global float4* kept = (__global float4*)slice_sums + ITEM +
                                (index_t)job.tile * (SLICES * LEFT_LINES * RIGHT_LINES / 4);
        FOR_MY_FOURS SLICED(job.slice) = vload4(four, sums[block]);
        if (!is_last_slice(job.tile, job.slice, PASS_BUFFERS))
            continue;
        FOR_MY_FOURS vstore4(SLICED(0), four, sums[block]);
        NO_UNROLL for (int slice = 1; slice < SLICES; ++slice)
            FOR_MY_FOURS vstore4(vload4(four, sums[block]) + SLICED(slice), four, sums[block]);
#endif

        /* All before the first barrier, so that the loads of the bias overlap. */
        FOR_EACH_BLOCK FOR_EACH_PAIR(0, SUMS / 2) {
            const float2 pair = finished_pair(PAIR, corner, PAIR_LINE, PAIR_COLUMN, PASS_BUFFERS);
            sums[block][FIRST_SUM] = pair.x;
            sums[block][SECOND_SUM] = pair.y;
        }
        FOR_EACH_SLAB {
            const place_t start = moved(corner, 0, SLAB_START(slab));
            BEGIN_SLAB();
#ifdef CODE_BITS
            const int block = slab % BLOCKS;
            if (crew == slab / BLOCKS)
                FOR_EACH_PAIR(0, SUMS / 2) PUT_PAIR(start, PAIR_LINE, WARP_LINE + 2 * QUAD, PAIR);
#else
            FOR_EACH_BLOCK FOR_EACH_PAIR(SLAB_START(slab) / 4, SLAB_COLUMNS / 4)
                PUT_PAIR(start, PAIR_LINE, PAIR_COLUMN - SLAB_START(slab), PAIR);
#endif
            END_SLAB(start);
        }
    } while ((number += WORKERS) < TILES * SLICES);
    AWAIT_STORES(0);
}
