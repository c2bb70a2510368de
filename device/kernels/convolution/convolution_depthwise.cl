#include "layer_output.h"

#define PATCH_ROWS ((ROWS - 1) * STRIDE_Y + (WEIGHTS_Y - 1) * DILATION_Y + 1)
#define PATCH_COLUMNS ((COLUMNS - 1) * STRIDE_X + (WEIGHTS_X - 1) * DILATION_X + 1)
#define FOR(i, count) UNROLL for (int i = 0; i < (count); ++i)

typedef VECTOR(SUM_TYPE, WIDTH) sums_t;
typedef VECTOR(float, WIDTH) results_t;

INLINE void store_features(sums_t sums, index_t b, index_t f, index_t y, index_t x, BUFFERS)
{
    union {
        sums_t vector;
        sum_t parts[WIDTH];
    } given = {sums};
    union {
        results_t vector;
        float parts[WIDTH];
    } results;
    FOR(i, WIDTH)
        results.parts[i] =
            layer_output(given.parts[i], BIAS_INDEX(b, f + i, 0, y, x), f + i, PASS_BUFFERS);
    STORE_VECTOR(WIDTH, output, OUTPUT_AT(b, f, 0, y, x), results.vector);
}

#if WIDTH > 1
VECTORISED(VECTOR(SUM_TYPE, WIDTH))
#endif
KERNEL(convolution_depthwise)(BUFFERS)
{
    const index_t item = get_global_id(0);
    const index_t b = ITEM_B(item), f = ITEM_F(item), y = ITEM_Y(item), x = ITEM_X(item);
    if (item >= ITEMS || f >= OUTPUT_F)
        return;

    sums_t sums[ROWS][COLUMNS];
    FOR(r, ROWS) FOR(c, COLUMNS) sums[r][c] = 0;

    FOR(line, PATCH_ROWS) {
        const index_t in_y = y * STRIDE_Y + line - LOWER_PADDING_Y;
        sums_t values[PATCH_COLUMNS];
        FOR(i, PATCH_COLUMNS) {
            const index_t in_x = x * STRIDE_X + i - LOWER_PADDING_X;
            values[i] = 0;
            if (((uindex_t)in_y < INPUT_Y) & ((uindex_t)in_x < INPUT_X))
                values[i] = LOAD_VECTOR(WIDTH, input, INPUT_AT(b, f / MULTIPLIER, 0, in_y, in_x));
        }
        FOR(r, ROWS) {
            /* Whether a row of the window falls on this line is known when compiling. */
            const int below = line - r * STRIDE_Y, ky = below / DILATION_Y;
            if (below >= 0 && below % DILATION_Y == 0 && ky < WEIGHTS_Y)
                FOR(kx, WEIGHTS_X) {
                    const sums_t factors = LOAD_VECTOR(WIDTH, weights, WEIGHTS_AT(f, 0, 0, ky, kx));
                    FOR(c, COLUMNS) sums[r][c] += values[c * STRIDE_X + kx * DILATION_X] * factors;
                }
        }
    }

    FOR(r, ROWS) FOR(c, COLUMNS)
        if (y + r < OUTPUT_Y && x + c < OUTPUT_X)
            store_features(sums[r][c], b, f, y + r, x + c, PASS_BUFFERS);
}
