#include "layer_output.h"

KERNEL(my_convolution)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);
    const index_t first_feature = f / FILTERS_PER_GROUP * WEIGHTS_F;

    sum_t sum = 0;
    for (index_t kz = 0; kz < WEIGHTS_Z; ++kz)
        for (index_t ky = 0; ky < WEIGHTS_Y; ++ky)
            for (index_t kx = 0; kx < WEIGHTS_X; ++kx) {
                const index_t in_z = z * STRIDE_Z + kz * DILATION_Z - LOWER_PADDING_Z;
                const index_t in_y = y * STRIDE_Y + ky * DILATION_Y - LOWER_PADDING_Y;
                const index_t in_x = x * STRIDE_X + kx * DILATION_X - LOWER_PADDING_X;
                const bool inside = (uindex_t)in_z < INPUT_Z && (uindex_t)in_y < INPUT_Y &&
                                    (uindex_t)in_x < INPUT_X;
                for (index_t i = 0; i < WEIGHTS_F; ++i) {
                    const sum_t value =
                        inside ? LOAD(input, INPUT_AT(b, first_feature + i, in_z, in_y, in_x)) : 0;
                    sum += value * LOAD(weights, WEIGHTS_AT(f, i, kz, ky, kx));
                }
            }
    const float result = layer_output(sum, BIAS_INDEX(b, f, z, y, x), f, PASS_BUFFERS);
    STORE(output, OUTPUT_AT(b, f, z, y, x), result);
}
