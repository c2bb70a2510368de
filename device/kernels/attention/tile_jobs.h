/* A job takes a tile of queries, TILE_HEADS x TILE_QUERIES with the heads fastest, through one
 * slice of the tiles of keys that it sees. */
#include "../bulk/results.h"
#include "logits.h"

#define HEAD_TILES (GROUP / TILE_HEADS)
#define BLOCKS ((QUERIES + TILE_QUERIES - 1) / TILE_QUERIES * HEAD_TILES)
#define TILES (CACHES * BLOCKS)
#define JOBS (TILES * SLICES)

typedef struct {
    uint tile, slice;
    row_t first;
    int first_key, count;
    /* The keys that all of its rows see. */
    band_t common;
} job_t;

/* A surplus line has the last query. */
INLINE row_t row_in(row_t first, uint line)
{
    const index_t query = first.query + (index_t)min(line / TILE_HEADS, (uint)TILE_QUERIES - 1);
    const row_t row = {first.b, first.head + line % TILE_HEADS, min(query, (index_t)QUERIES - 1)};
    return row;
}

INLINE job_t job_of(uint number, BUFFERS)
{
    job_t job = {number % TILES, SLICES > 1 ? number / TILES : 0};
    const uint2 place = in_bands(job.tile, CACHES, BLOCKS, BAND);
    /* Under a causal mask the last blocks take longest, so they start first. */
    const uint block = BLOCKS - 1 - place.y;
    job.first.b = place.x / CACHE_HEADS;
    job.first.head = place.x % CACHE_HEADS * GROUP + block % HEAD_TILES * TILE_HEADS;
    job.first.query = block / HEAD_TILES * TILE_QUERIES;

    const band_t early = band_of(job.first, PASS_BUFFERS);
    const band_t late = band_of(row_in(job.first, RESULT_LINES - 1), PASS_BUFFERS);
    job.common.first = late.first;
    job.common.stop = early.stop;
    const uint tiles = (uint)(late.stop - early.first + TILE_KEYS - 1) / TILE_KEYS;
    const uint skipped = job.slice * tiles / SLICES;
    const uint count = (job.slice + 1) * tiles / SLICES - skipped;
    /* Values past a length may be NaN, so the tiles end there. Before the first key lie zeros, and
     * a job that sees nothing takes one tile of those. */
    const int start = HAS_LENGTHS ? late.stop - (int)tiles * TILE_KEYS : early.first;
    job.first_key = count ? start + (int)skipped * TILE_KEYS : -TILE_KEYS;
    job.count = max(count, 1u);
    return job;
}
