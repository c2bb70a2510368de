/* An image has a row for each slice. The weights have a pixel for each term and, fastest, each
 * slice of outputs, so that neighbouring items read neighbours. */
#include "../images/pixels.h"

#define PLANE (INPUT_Y * INPUT_X)
#define OUTPUT_SLICES SLICES(OUTPUT_F)

KERNEL(pack_weights)(__global const STORED* weights, __write_only image1d_buffer_t pixels)
{
    const index_t item = get_global_id(0);
    if (item >= INPUT_F * PLANE * OUTPUT_SLICES)
        return;
    const index_t slice = item % OUTPUT_SLICES, term = item / OUTPUT_SLICES;
    const index_t f = term / PLANE, y = term / INPUT_X % INPUT_Y, x = term % INPUT_X;
    write_imagef(pixels, (int)item, weights_pixel(weights, slice, f, y, x));
}

KERNEL(fully_connected_image)(__read_only image2d_t input, __read_only image1d_buffer_t weights,
                              __global const STORED* bias, __write_only image2d_t output)
{
    const index_t item = get_global_id(0);
    if (item >= ITEMS)
        return;
    const int slice = item % OUTPUT_SLICES, b = item / OUTPUT_SLICES * BLOCK;

    float4 sums[BLOCK];
    FOR(i, BLOCK) sums[i] = 0.0f;
    for (int in_slice = 0; in_slice < SLICES(INPUT_F); ++in_slice)
        NO_UNROLL for (int position = 0; position < PLANE; ++position) {
            /* Items past the end of the batch read the border. */
            float4 values[BLOCK];
            FOR(i, BLOCK) {
                const int2 at = (int2)((b + i) * PLANE + position, in_slice);
                values[i] = read_imagef(input, zero_border, at);
            }
            /* A lane past the last feature may hold NaN, and has no weights. */
            FOR(lane, 4)
                if (4 * in_slice + lane < INPUT_F) {
                    const int term = (4 * in_slice + lane) * PLANE + position;
                    const float4 factors = read_imagef(weights, term * OUTPUT_SLICES + slice);
                    FOR(i, BLOCK) sums[i] += lane_of(values[i], lane) * factors;
                }
        }

    FOR(i, BLOCK)
        if (b + i < OUTPUT_B)
            write_imagef(output, (int2)(b + i, slice), finished(sums[i], slice, bias));
}
