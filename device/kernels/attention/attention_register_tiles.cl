/* An online softmax for a lone item on a CPU. A vector holds one number for each of 16 rows, and
 * both products keep RUN such vectors of sums in registers, with a key's or a value's element
 * broadcast. The item's STRIPS of 16 rows take turns at a tile while it is in the first cache. */
#include "rows.h"

#define FOR_EACH_SUM UNROLL for (int n = 0; n < RUN; ++n)

typedef union {
    int16 all;
    int of[16];
} places_t;

/* exp(x) for x <= 0, within 2 ulp, and 0 where that is denormal. A driver's own is a call, around
 * which every register is saved. */
INLINE float16 weight_of(float16 x)
{
    /* Adding this rounds to a whole number, and leaves it as a biased exponent in the low bits. */
    const float shifter = 0x1.8p23f + 127.0f;
    const float16 shifted = x * M_LOG2E_F + shifter, whole = shifted - shifter;
    /* ln 2 in two parts, of which the first gives exact products. */
    const float16 r = (x - whole * 0x1.62e4p-1f) - whole * 0x1.7f7d1cp-20f;
    float16 series = r * (1.0f / 5040) + 1.0f / 720;
    series = series * r + 1.0f / 120;
    series = series * r + 1.0f / 24;
    series = series * r + 1.0f / 6;
    series = series * r + 0.5f;
    series = series * r + 1.0f;
    series = series * r + 1.0f;
    return x < -87.34f ? 0.0f : series * as_float16(as_uint16(shifted) << 23);
}

/* As floats, side by side. The band's last key stands in for those past it, which may be NaN. */
#define STAGE(staged, width, buffer, AT, size)                                                     \
    NO_UNROLL for (int slot = 0; slot < slots; ++slot) {                                           \
        const index_t key = min(start + slot, band.stop - 1);                                      \
        for (int column = 0; column < size; column += width)                                       \
            *(__local VECTOR(float, width)*)&staged[slot][column] =                                \
                LOAD_CACHE(width, buffer, AT, cache, key, column);                                 \
    }

TEAM_KERNEL(attention_register_tiles)(BUFFERS)
{
    __local float16 queries[STRIPS][HEAD_SIZE], sums[STRIPS][VALUE_PITCH], weights[TILE];
    __local float keys[TILE][HEAD_SIZE] __attribute__((aligned(64)));
    __local float values[TILE][VALUE_PITCH] __attribute__((aligned(64)));

    /* Under a causal mask later blocks take longer, so long and short ones alternate. */
    const index_t cache = get_group_id(0) / BLOCKS, turn = get_group_id(0) % BLOCKS;
    const index_t block = turn % 2 ? turn / 2 : BLOCKS - 1 - turn / 2;
    const index_t first_row = block * BLOCK_ROWS;
    const int rows = min(CACHE_ROWS - first_row, (index_t)BLOCK_ROWS), strips = (rows + 15) / 16;
    const band_t band = band_of_block(cache, block, PASS_BUFFERS);

    places_t firsts[STRIPS], stops[STRIPS];
    rows_t tops[STRIPS], totals[STRIPS];
    NO_UNROLL for (int s = 0; s < strips; ++s) {
        NO_UNROLL for (int r = 0; r < 16; ++r) {
            const row_t row = row_of(cache, first_row + 16 * s + r);
            const band_t own = band_of(row, PASS_BUFFERS);
            firsts[s].of[r] = own.first;
            stops[s].of[r] = own.stop;
            for (int d = 0; d < HEAD_SIZE; ++d)
                ((__local float*)queries[s])[16 * d + r] = LOAD(input, QUERY_AT(row, d));
        }
        tops[s].all = LOWEST_TOP;
        totals[s].all = 0.0f;
        for (int column = 0; column < VALUE_PITCH; ++column)
            sums[s][column] = 0.0f;
    }
    for (int slot = 0; slot < TILE; ++slot)
        for (int column = VALUE_SIZE; column < VALUE_PITCH; ++column)
            values[slot][column] = 0.0f;

    NO_UNROLL for (index_t start = band.first; start < band.stop; start += TILE) {
        const int slots = (min(band.stop - start, (index_t)TILE) + RUN - 1) / RUN * RUN;
        bool is_staged = false;
        NO_UNROLL for (int s = 0; s < strips; ++s) {
            /* Both ends of the band rise from row to row. */
            const int count = min(stops[s].of[15] - (int)start, TILE);
            if (count <= 0 || firsts[s].of[0] >= start + TILE)
                continue;

            /* A weight's place holds its bias first, and then its logit. */
            const bool has_biases = BOOL_MASK || ADDED_MASK || firsts[s].of[15] > start ||
                                    stops[s].of[0] < start + TILE;
            if (has_biases) {
                int16 is_seen = 0;
                NO_UNROLL for (int slot = 0; slot < slots; ++slot) {
                    const int key = start + slot;
                    const index_t read = min((index_t)key, band.stop - 1);
                    rows_t bias;
                    FOR_EACH_ROW bias.of[r] =
                        bias_of(row_of(cache, first_row + 16 * s + r), read, PASS_BUFFERS);
                    const int16 is_in_band = (key >= firsts[s].all) & (key < stops[s].all);
                    weights[slot] = is_in_band ? bias.all : (float16)(-INFINITY);
                    is_seen |= weights[slot] != (float16)(-INFINITY);
                }
                if (!FOLD(16, ADD, is_seen))
                    continue;
            }
            if (!is_staged) {
                STAGE(keys, KEY_WIDTH, input_1, INPUT_1_AT, HEAD_SIZE)
                STAGE(values, VALUE_WIDTH, input_2, INPUT_2_AT, VALUE_SIZE)
                is_staged = true;
            }

            float16 top = tops[s].all;
            NO_UNROLL for (int slot = 0; slot < count; slot += RUN) {
                float16 run[RUN];
                FOR_EACH_SUM run[n] = 0.0f;
                _Pragma("unroll 4") for (int d = 0; d < HEAD_SIZE; ++d)
                    FOR_EACH_SUM run[n] += queries[s][d] * keys[slot + n][d];
                FOR_EACH_SUM {
                    float16 logit = SCORE(run[n]);
                    if (has_biases)
                        logit += weights[slot + n];
                    weights[slot + n] = logit;
                    top = logit > top ? logit : top;
                }
            }

            const float16 factor = weight_of(tops[s].all - top);
            float16 total = 0.0f;
            NO_UNROLL for (int slot = 0; slot < count; ++slot)
                total += weights[slot] = weight_of(weights[slot] - top);
            tops[s].all = top;
            totals[s].all = totals[s].all * factor + total;

            NO_UNROLL for (int column = 0; column < VALUE_PITCH; column += RUN) {
                float16 run[RUN];
                FOR_EACH_SUM run[n] = sums[s][column + n] * factor;
                _Pragma("unroll 4") for (int slot = 0; slot < count; ++slot)
                    FOR_EACH_SUM run[n] += weights[slot] * values[slot][column + n];
                FOR_EACH_SUM sums[s][column + n] = run[n];
            }
        }
    }

    NO_UNROLL for (int s = 0; s < strips; ++s) {
        rows_t divisors;
        NO_UNROLL for (int r = 0; r < 16; ++r) {
            const row_t row = row_of(cache, first_row + 16 * s + r);
            divisors.of[r] = divisor_of(row, tops[s].of[r], totals[s].of[r], PASS_BUFFERS);
        }
        for (int column = 0; column < VALUE_SIZE; ++column)
            sums[s][column] /= divisors.all;
        NO_UNROLL for (int r = 0; r < min(rows - 16 * s, 16); ++r) {
            const row_t row = row_of(cache, first_row + 16 * s + r);
            for (int column = 0; column < VALUE_SIZE; ++column)
                STORE(output, RESULT_AT(row, column), ((__local float*)sums[s])[16 * column + r]);
        }
    }
}
