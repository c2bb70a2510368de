/* A work-group computes TILE_ROWS x PANEL sums. Tiles of both operands pass through a ring of STAGES
 * in local memory: AHEAD of them are being copied in while the matrix unit works on the others. */
#include "matrix_unit.h"

#define TILE_DEPTH (LINE_CHUNKS * CHUNK_TERMS)
#define SOURCE_CHUNKS (TILE_ROWS * LINE_CHUNKS)
#define WEIGHTS_CHUNKS (PANEL * LINE_CHUNKS)
#define STAGE_CHUNKS (SOURCE_CHUNKS + WEIGHTS_CHUNKS)

/* Storing: columns are dealt to the lines of the weights so that each item ends up with runs of
 * neighbours, and the four items of a row with neighbouring runs. */
#define RUN (STORE_WIDTH > 2 ? STORE_WIDTH : 2)
#define COLUMN_OF(quarter, nth) (((nth) / RUN * 4 + (quarter)) * RUN + (nth) % RUN)
#define COLUMN_IN_LINE(line) COLUMN_OF((line) / 2 % 4, (line) / 8 * 2 + (line) % 2)

/* The weights are packed as whole tiles, just as they will lie in local memory. */
#define PACKED_COLUMN(start, i) COLUMN_IN_LINE((start) / TILE_DEPTH % PANEL)
#define PACKED_TERM(start, i)                                                                      \
    ((start) / TILE_DEPTH / PANEL * TILE_DEPTH + (i) +                                             \
     SWIZZLED((start) / TILE_DEPTH, (start) / CHUNK_TERMS % LINE_CHUNKS) * CHUNK_TERMS)
#if PACKS_ALONG_COLUMNS
/* Neighbouring items read neighbouring columns. */
#define RUN_OF_ITEM(item)                                                                          \
    ((item) / WEIGHTS_CHUNKS * WEIGHTS_CHUNKS + CHUNK_AT((item) % PANEL, (item) / PANEL % LINE_CHUNKS))
#endif
#include "slice_sums.h"

/* Loading: neighbouring items follow the source's memory, along its rows or along its depth. */
#define SOURCE_SHARE (SOURCE_CHUNKS / GROUP_SIZE)
#if LOADS_ALONG_ROWS
#define LOADED_LINE(item, i) ((item) % TILE_ROWS)
#define LOADED_CHUNK(item, i) ((item) / TILE_ROWS * SOURCE_SHARE + (i))
#define LOADED_AT(item, i) CHUNK_AT(LOADED_LINE(item, i), LOADED_CHUNK(item, i))
#else
#define LOADED_LINE(item, i) ((item) / LINE_CHUNKS + (i) * (GROUP_SIZE / LINE_CHUNKS))
#define LOADED_CHUNK(item, i) ((item) % LINE_CHUNKS)
#define LOADED_AT(item, i) (CHUNK_AT((item) / LINE_CHUNKS, (item) % LINE_CHUNKS) + (i) * GROUP_SIZE)
#endif

#if INTEGER_SUM
typedef uchar term_t;
#else
typedef ushort term_t;
#endif

/* Hides how an offset was made, or the compiler adds up its parts in 64 bits for each load. */
INLINE index_t settled(index_t offset)
{
#if UNIT && !WIDE_INDEX
    __asm__("" : "+r"(offset));
#endif
    return offset;
}

INLINE bool term_exists(place_t place, index_t k)
{
    return is_inside(place) & (DEPTH % TILE_DEPTH == 0 || k < DEPTH);
}

INLINE void fetch_source(__local chunk_t* to, place_t row, index_t tile_k, index_t chunk, BUFFERS)
{
    __global const term_t* terms = (__global const term_t*)SOURCE_BUFFER;
    const index_t k = tile_k + chunk * CHUNK_TERMS;
    const place_t first =
        STAYS_IN_RUN(TILE_DEPTH) ? along_run(deeper(row, tile_k), k - tile_k) : deeper(row, k);
#if COPIES_CHUNKS
    copy_chunk(to, (__global const chunk_t*)(terms + settled(first.offset)), term_exists(first, k));
#else
    uint words[4] = {0};
    UNROLL_ON_GPU for (int i = 0; i < CHUNK_TERMS; ++i) {
        const place_t place = STAYS_IN_RUN(CHUNK_TERMS) ? along_run(first, i) : deeper(row, k + i);
        const uint term = term_exists(place, k + i) ? terms[settled(place.offset)] : 0;
        words[i * 4 / CHUNK_TERMS] |= term << (i * 8 * sizeof(term_t) % 32);
    }
    *to = (chunk_t)(words[0], words[1], words[2], words[3]);
#endif
}

INLINE void fetch(__local chunk_t* stage, const place_t* rows, index_t panel_start, index_t k, BUFFERS)
{
    const uint item = get_local_id(0);
    __global const chunk_t* factors = (__global const chunk_t*)(packed + panel_start + k * PANEL);
    UNROLL_ON_GPU for (int first = 0; first < WEIGHTS_CHUNKS; first += GROUP_SIZE)
        if (WEIGHTS_CHUNKS % GROUP_SIZE == 0 || item + first < WEIGHTS_CHUNKS)
            copy_chunk(stage + SOURCE_CHUNKS + item + first, factors + item + first, true);
    UNROLL_ON_GPU for (int i = 0; i < SOURCE_SHARE; ++i)
        fetch_source(stage + LOADED_AT(item, i), rows[i], k, LOADED_CHUNK(item, i), PASS_BUFFERS);
}

#if SLICES > 1
#define STORED_TYPE SUM_TYPE
#else
#define STORED_TYPE float
#endif

/* STORE_WIDTH of an item's sums in one row, from its `nth` in that row. */
INLINE void store_run(const sum_t* sums, int nth, index_t slice, index_t group, index_t row,
                      index_t column, BUFFERS)
{
#define SUM(i) sums[(nth + (i)) / 2 * 4 + (nth + (i)) % 2]
    union {
        VECTOR(STORED_TYPE, STORE_WIDTH) vector;
        STORED_TYPE parts[STORE_WIDTH];
    } run;
#if SLICES > 1
    UNROLL_ON_GPU for (int i = 0; i < STORE_WIDTH; ++i)
        run.parts[i] = SUM(i);
    const index_t at = slice * OUTPUT_SIZE + SLICE_INDEX(group, row, column);
    STORE_VECTOR(STORE_WIDTH, slice_sums, at, run.vector);
#else
    UNROLL_ON_GPU for (int i = 0; i < STORE_WIDTH; ++i)
        run.parts[i] = finished(SUM(i), group, row, column + i, PASS_BUFFERS);
    const index_t at = OUTPUT_OFFSET + OFFSET_IN(OUTPUT, group, row, column);
    STORE_VECTOR(STORE_WIDTH, output, at, run.vector);
#endif
}

GROUP_OF(GROUP_SIZE) VECTORISED(int4)
KERNEL(KERNEL_NAME)(BUFFERS)
{
    __local chunk_t ring[STAGES * STAGE_CHUNKS] __attribute__((aligned(RING_ALIGNMENT)));
    DECLARE_TILE;
    const uint item = get_local_id(0);

    /* Rows past the end repeat the last one, and are not stored. */
    place_t rows[SOURCE_SHARE];
    UNROLL_ON_GPU for (int i = 0; i < SOURCE_SHARE; ++i) {
        rows[i] = row_place(group, min(first_row + (index_t)LOADED_LINE(item, i), (index_t)ROWS - 1));
        rows[i].offset = settled(rows[i].offset);
    }

#define FETCH(stage, k)                                                                            \
    if ((k) < end_k)                                                                               \
        fetch(ring + (stage) * STAGE_CHUNKS, rows, PANEL_START(group, panel), k, PASS_BUFFERS);    \
    END_COPIES()

    NO_UNROLL for (int stage = 0; stage < AHEAD; ++stage) {
        FETCH(stage, first_k + stage * TILE_DEPTH);
    }
    block_sums_t sums[BLOCKS];
    FOR_EACH_SUM sums[block][sum] = 0;
    CLAIM_SUMS(sums);

    uint stage = 0, vacant = AHEAD % STAGES;
    index_t k = first_k;
    /* No slice is empty. PoCL 5.0 miscompiles a barrier in a loop that might not run. */
    NO_UNROLL do {
        AWAIT_COPIES(AHEAD - 1);
        /* After this, every item has copied its part of one stage and is done with the vacant one. */
        barrier(CLK_LOCAL_MEM_FENCE);
        __local const chunk_t* tiles = ring + stage * STAGE_CHUNKS;
        /* What runs in the background is started first. */
#if UNIT == UNIT_WGMMA
        multiply(sums, tiles, tiles + SOURCE_CHUNKS);
        FETCH(vacant, k + AHEAD * TILE_DEPTH);
#else
        FETCH(vacant, k + AHEAD * TILE_DEPTH);
        multiply(sums, tiles, tiles + SOURCE_CHUNKS);
#endif
        AWAIT_PRODUCTS(OVERLAP);
        stage = stage + 1 < STAGES ? stage + 1 : 0;
        vacant = vacant + 1 < STAGES ? vacant + 1 : 0;
        k += TILE_DEPTH;
    } while (k < end_k);
    AWAIT_PRODUCTS(0);
    CLAIM_SUMS(sums);

    UNROLL_ON_GPU for (int nth = 0; nth < PANEL / 4; nth += STORE_WIDTH)
        FOR_EACH_BLOCK UNROLL_ON_GPU for (int sum = 0; sum < 4; sum += 2) {
            const index_t row = first_row + SOURCE_LINE(item, block, sum);
            const index_t column = panel * PANEL + COLUMN_OF(item % 4, nth);
            if ((ROWS % TILE_ROWS == 0 || row < ROWS) && (COLUMNS % PANEL == 0 || column < COLUMNS))
                store_run(sums[block] + sum, nth, slice, group, row, column, PASS_BUFFERS);
        }
}
