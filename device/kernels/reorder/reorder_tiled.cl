/* A work-group reads a tile along the input's memory, and writes it along the output's. */
#include "memory.h"

#define ALONG_TILES ((ALONG + TILE_ALONG - 1) / TILE_ALONG)
#define ACROSS_TILES ((ACROSS + TILE_ACROSS - 1) / TILE_ACROSS)
#define OFFSET_IN(tensor)                                                                          \
    (tensor##_OFFSET + tensor##_REST(rest) + tensor##_ALONG(first_along + along) +                 \
     tensor##_ACROSS(first_across + across))

/* Declares `near` and `far` for each of an item's vectors in the tile; `near` runs with them. */
#define FOR_EACH_VECTOR(width, near, near_count, far, far_count)                                   \
    UNROLL_ON_GPU for (int turn = 0; turn < (TILE_SIZE / width + GROUP_SIZE - 1) / GROUP_SIZE; ++turn) { \
        const uint first = (get_local_id(0) + turn * GROUP_SIZE) * width;                          \
        const int near = first % near_count, far = first / near_count;                             \
        if (far < far_count && first_along + along < ALONG && first_across + across < ACROSS)
#define END_FOR }
#define TILE_SIZE (TILE_ALONG * TILE_ACROSS)

GROUP_OF(GROUP_SIZE) VECTORISED(float4)
KERNEL(KERNEL_NAME)(BUFFERS)
{
    /* The spare column spreads the reads of one column over the banks. */
    __local float tile[TILE_ACROSS][TILE_ALONG + 1];
    const uindex_t group = get_group_id(0);
    const index_t first_across = group % ACROSS_TILES * TILE_ACROSS;
    const index_t first_along = group / ACROSS_TILES % ALONG_TILES * TILE_ALONG;
    const index_t rest = group / ACROSS_TILES / ALONG_TILES;

    FOR_EACH_VECTOR(LOAD_WIDTH, along, TILE_ALONG, across, TILE_ACROSS) {
        const union {
            VECTOR(float, LOAD_WIDTH) vector;
            float parts[LOAD_WIDTH];
        } loaded = {LOAD_REAL(LOAD_WIDTH, input, OFFSET_IN(INPUT))};
        UNROLL for (int i = 0; i < LOAD_WIDTH; ++i)
            tile[across][along + i] = loaded.parts[i];
    } END_FOR
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_VECTOR(STORE_WIDTH, across, TILE_ACROSS, along, TILE_ALONG) {
        union {
            VECTOR(float, STORE_WIDTH) vector;
            float parts[STORE_WIDTH];
        } stored;
        UNROLL for (int i = 0; i < STORE_WIDTH; ++i)
            stored.parts[i] = tile[across + i][along];
        STORE_VECTOR(STORE_WIDTH, output, OFFSET_IN(OUTPUT), stored.vector);
    } END_FOR
}
