/* An image has a row for each slice, b and y. That of the weights has one for each slice of filters
 * and each tap, and a column for each feature. */
#include "../images/pixels.h"

#define TAPS (WEIGHTS_Y * WEIGHTS_X)
#define STRIPS ((OUTPUT_X + BLOCK - 1) / BLOCK)

KERNEL(pack_weights)(__global const STORED* weights, __write_only image2d_t pixels)
{
    const index_t item = get_global_id(0);
    if (item >= SLICES(OUTPUT_F) * TAPS * INPUT_F)
        return;
    const int2 at = PLACE(item, INPUT_F);
    const int slice = at.y / TAPS, tap = at.y % TAPS;
    write_imagef(pixels, at, weights_pixel(weights, slice, at.x, tap / WEIGHTS_X, tap % WEIGHTS_X));
}

KERNEL(convolution_image)(__read_only image2d_t input, __read_only image2d_t weights,
                          __global const STORED* bias, __write_only image2d_t output)
{
    const index_t item = get_global_id(0);
    if (item >= ITEMS)
        return;
    const int x = item % STRIPS * BLOCK, row = item / STRIPS;
    const int y = row % OUTPUT_Y, b = row / OUTPUT_Y % OUTPUT_B, slice = row / OUTPUT_Y / OUTPUT_B;

    float4 sums[BLOCK];
    FOR(i, BLOCK) sums[i] = 0.0f;
    for (int in_slice = 0; in_slice < SLICES(INPUT_F); ++in_slice)
        NO_UNROLL for (int tap = 0; tap < TAPS; ++tap) {
            const index_t in_y = y * STRIDE_Y + tap / WEIGHTS_X * DILATION_Y - LOWER_PADDING_Y;
            /* The rows above and below a plane are another's, so the border stands in for them. */
            const int in_row =
                (uindex_t)in_y < INPUT_Y ? (in_slice * INPUT_B + b) * INPUT_Y + in_y : -1;
            float4 values[BLOCK];
            FOR(i, BLOCK) {
                const index_t in_x =
                    (x + i) * STRIDE_X + tap % WEIGHTS_X * DILATION_X - LOWER_PADDING_X;
                const int column = WIDE_INDEX ? clamp(in_x, (index_t)-1, (index_t)INPUT_X) : in_x;
                values[i] = read_imagef(input, zero_border, (int2)(column, in_row));
            }
            /* A lane past the last feature may hold NaN, which a weight of zero would not hide. */
            FOR(lane, 4)
                if (4 * in_slice + lane < INPUT_F) {
                    const int2 at = (int2)(4 * in_slice + lane, slice * TAPS + tap);
                    const float4 factors = read_imagef(weights, zero_border, at);
                    FOR(i, BLOCK) sums[i] += lane_of(values[i], lane) * factors;
                }
        }

    FOR(i, BLOCK)
        if (x + i < OUTPUT_X)
            write_imagef(output, (int2)(x + i, row), finished(sums[i], slice, bias));
}
