/* An online softmax over tiles of keys. A vector holds one number for each of a team's rows, so no
 * step works across its components. The team's lanes share the keys of a tile when they score
 * them, and the columns of the output when they add up the values. Keys and values pass
 * through local memory in chunks of CHUNK columns. */
#include "rows.h"

#define FOR_MY_KEYS for (int n = 0, slot = LANE; n < LANE_KEYS; ++n, slot += LANES)
#define FOR_MY_COLUMNS UNROLL for (int c = 0; c < RUN; ++c)

/* What lies past the band or the head is never read: the last key and column stand in for it. */
#define STAGE(width, buffer, AT, size, chunk)                                                      \
    WAIT_FOR_GROUP;                                                                                \
    UNROLL for (int turn = 0; turn < TILE * CHUNK / width / GROUP_SIZE; ++turn) {                  \
        const int load = turn * GROUP_SIZE + get_local_id(0);                                      \
        const int slot = load / (CHUNK / width), place = load % (CHUNK / width) * width;           \
        const index_t key = min(start + slot, band.stop - 1);                                      \
        const int column = min(chunk * CHUNK + place, size - width);                               \
        *(__local VECTOR(float, width)*)&staged[slot][place] =                                     \
            LOAD_CACHE(width, buffer, AT, cache, key, column);                                     \
    }                                                                                              \
    WAIT_FOR_GROUP

typedef VECTOR(int, SET_WIDTH) places_t;
typedef union {
    places_t all;
    int of[SET_WIDTH];
} row_places_t;

TEAM_KERNEL(attention_tiled)(BUFFERS)
{
    __local per_set_t queries[TEAMS][QUERY_PITCH], weights[TEAMS][WEIGHT_PITCH];
    __local per_set_t shared[GROUP_SIZE];
    __local float staged[TILE][STAGED_PITCH] __attribute__((aligned(64)));

    /* Under a causal mask the last blocks take longest, so they start first. */
    const index_t cache = get_group_id(0) % CACHES, block = BLOCKS - 1 - get_group_id(0) / CACHES;
    const index_t first_row = block * BLOCK_ROWS + TEAM * SET_WIDTH;
    const band_t band = band_of_block(cache, block, PASS_BUFFERS);
    row_t rows[SET_WIDTH];
    row_places_t firsts, stops;
    for (int r = 0; r < SET_WIDTH; ++r) {
        rows[r] = row_of(cache, first_row + r);
        const band_t own = band_of(rows[r], PASS_BUFFERS);
        firsts.of[r] = own.first;
        stops.of[r] = own.stop;
    }
    for (int d = LANE; d < KEY_CHUNKS * CHUNK; d += LANES) {
        const int column = min(d, HEAD_SIZE - 1);
        rows_t query;
        FOR_EACH_ROW query.of[r] = LOAD(input, QUERY_AT(rows[r], column));
        queries[TEAM][d] = d == column ? query.all : (per_set_t)0.0f;
    }
#if BOOL_MASK || ADDED_MASK
    __local int seen_tile;
    if (get_local_id(0) == 0)
        seen_tile = -1;
#endif

    rows_t top = {(per_set_t)LOWEST_TOP}, total = {(per_set_t)0.0f};
    per_set_t sums[VALUE_CHUNKS][RUN];
    UNROLL_ON_GPU for (int chunk = 0; chunk < VALUE_CHUNKS; ++chunk)
        FOR_MY_COLUMNS sums[chunk][c] = 0.0f;

    for (index_t start = band.first; start < band.stop; start += TILE) {
        /* A weight's place holds its bias first, and then its logit. */
        WAIT_FOR_GROUP;
        places_t is_seen = 0;
        UNROLL_ON_GPU FOR_MY_KEYS {
            const int key = start + slot;
            const index_t read = min((index_t)key, band.stop - 1);
            rows_t bias;
            FOR_EACH_ROW bias.of[r] = bias_of(rows[r], read, PASS_BUFFERS);
            bias.all = (key >= firsts.all) & (key < stops.all) ? bias.all : (per_set_t)(-INFINITY);
            is_seen |= bias.all != (per_set_t)(-INFINITY);
            weights[TEAM][slot] = bias.all;
        }
#if BOOL_MASK || ADDED_MASK
        if (any(is_seen))
            atomic_xchg(&seen_tile, start);
        WAIT_FOR_GROUP;
        if (seen_tile != start)
            continue;
#endif

        per_set_t products[LANE_KEYS];
        UNROLL FOR_MY_KEYS products[n] = 0.0f;
        NO_UNROLL for (int chunk = 0; chunk < KEY_CHUNKS; ++chunk) {
            STAGE(KEY_WIDTH, input_1, INPUT_1_AT, HEAD_SIZE, chunk);
            UNROLL_ON_GPU for (int d = 0; d < CHUNK; ++d) {
                const per_set_t query = queries[TEAM][chunk * CHUNK + d];
                UNROLL FOR_MY_KEYS products[n] += query * staged[slot][d];
            }
        }
        per_set_t raised = top.all;
        UNROLL FOR_MY_KEYS raised = fmax(raised, weights[TEAM][slot] += SCORE(products[n]));

        raised = team_max(raised, shared);
        const per_set_t factor = exp(top.all - raised);
        top.all = raised;
        total.all *= factor;
        UNROLL_ON_GPU FOR_MY_KEYS
            total.all += weights[TEAM][slot] = exp(weights[TEAM][slot] - raised);

        UNROLL_ON_GPU for (int chunk = 0; chunk < VALUE_CHUNKS; ++chunk) {
            STAGE(VALUE_WIDTH, input_2, INPUT_2_AT, VALUE_SIZE, chunk);
            per_set_t run[RUN];
            FOR_MY_COLUMNS run[c] = sums[chunk][c] * factor;
            UNROLL_ON_GPU for (int slot = 0; slot < TILE; ++slot) {
                const per_set_t weight = weights[TEAM][slot];
                FOR_MY_COLUMNS run[c] += weight * staged[slot][LANE * RUN + c];
            }
            FOR_MY_COLUMNS sums[chunk][c] = run[c];
        }
    }

    total.all = team_sum(total.all, shared);
    UNROLL_ON_GPU for (int r = 0; r < SET_WIDTH; ++r)
        total.of[r] = divisor_of(rows[r], top.of[r], total.of[r], PASS_BUFFERS);
    UNROLL_ON_GPU for (int chunk = 0; chunk < VALUE_CHUNKS; ++chunk)
        UNROLL_ON_GPU for (int c = 0; c < RUN; ++c) {
            const int column = chunk * CHUNK + LANE * RUN + c;
            const rows_t results = {sums[chunk][c] / total.all};
            FOR_EACH_ROW
                if (column < VALUE_SIZE && first_row + r < CACHE_ROWS)
                    STORE(output, RESULT_AT(rows[r], column), results.of[r]);
        }
}
