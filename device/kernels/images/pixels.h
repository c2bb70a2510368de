/* Activations in RGBA images, whose pixels are in the order of nc4hw4.
 *
 * A slice is four features. An image's width is its kernel's choice. */
#include "activation.h"

#define FOR(i, count) UNROLL for (int i = 0; i < (count); ++i)
#define SLICES(features) (((features) + 3) / 4)
#define PLACE(n, width) ((int2)((int)((n) % (width)), (int)((n) / (width))))

/* Declares slice, b, y and x of a tensor's n-th pixel. */
#define UNRAVEL_PIXEL(tensor, n)                                                                   \
    const index_t x = (n) % tensor##_X, y = (n) / tensor##_X % tensor##_Y,                         \
                  b = (n) / (tensor##_X * tensor##_Y) % tensor##_B,                                \
                  slice = (n) / (tensor##_X * tensor##_Y * tensor##_B)
#define PIXELS(tensor) (SLICES(tensor##_F) * tensor##_B * tensor##_Y * tensor##_X)

/* Outside an RGBA image, this reads zeros. */
__constant sampler_t zero_border =
    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

INLINE float4 pixel_of(const float* lanes)
{
    return (float4)(lanes[0], lanes[1], lanes[2], lanes[3]);
}

INLINE float lane_of(float4 pixel, int lane)
{
    return lane == 0 ? pixel.x : lane == 1 ? pixel.y : lane == 2 ? pixel.z : pixel.w;
}

/* From the sums of a slice of outputs to the pixel to write. */
INLINE float4 finished(float4 sums, index_t slice, __global const STORED* bias)
{
#ifdef BIAS_SIZE
    float biases[4];
    FOR(lane, 4) biases[lane] = 4 * slice + lane < OUTPUT_F ? LOAD(bias, 4 * slice + lane) : 0.0f;
    sums += pixel_of(biases);
#endif
    const float4 results = ACTIVATE_VECTOR(4, sums);
#if HALF_PIXELS
    /* write_imagef may round toward zero, so it is given nothing to round. */
    ushort4 bits;
    vstore_half4_rte(results, 0, (__private half*)&bits);
    return vload_half4(0, (__private const half*)&bits);
#else
    return results;
#endif
}

#ifdef INPUT_PIXELS_SIZE
KERNEL(pack_input)(__global const STORED* input, __write_only image2d_t pixels)
{
    const index_t item = get_global_id(0);
    if (item >= PIXELS(INPUT))
        return;
    UNRAVEL_PIXEL(INPUT, item);
    float lanes[4];
    FOR(lane, 4) {
        const index_t f = 4 * slice + lane;
        lanes[lane] = f < INPUT_F ? LOAD(input, INPUT_AT(b, f, 0, y, x)) : 0.0f;
    }
    write_imagef(pixels, PLACE(item, get_image_width(pixels)), pixel_of(lanes));
}
#endif

#ifdef OUTPUT_PIXELS_SIZE
KERNEL(unpack_output)(__read_only image2d_t pixels, __global STORED* output)
{
    const index_t item = get_global_id(0);
    if (item >= PIXELS(OUTPUT))
        return;
    UNRAVEL_PIXEL(OUTPUT, item);
    const float4 pixel = read_imagef(pixels, zero_border, PLACE(item, get_image_width(pixels)));
    FOR(lane, 4)
        if (4 * slice + lane < OUTPUT_F)
            STORE(output, OUTPUT_AT(b, 4 * slice + lane, 0, y, x), lane_of(pixel, lane));
}
#endif

/* The weights by which one input value goes into a slice of outputs. */
INLINE float4 weights_pixel(__global const STORED* weights, index_t slice, index_t f, index_t y,
                            index_t x)
{
    float lanes[4];
    FOR(lane, 4) {
        const index_t o = 4 * slice + lane;
        lanes[lane] = o < OUTPUT_F ? LOAD(weights, WEIGHTS_AT(o, f, 0, y, x)) : 0.0f;
    }
    return pixel_of(lanes);
}
