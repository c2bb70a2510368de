#include "layer_output.h"
#include "sub_group.h"

#define FOR_EACH_POSITION UNROLL for (int p = 0; p < POSITIONS; ++p)

SUB_GROUP_KERNEL(convolution_bfyx_f16)(BUFFERS)
{
    __local float exchange[POSITIONS * LANES];
    const uindex_t group = get_group_id(0);
    const index_t first_x = group % STRIPS * POSITIONS, y = group / STRIPS % OUTPUT_Y;
    const index_t b = group / STRIPS / OUTPUT_Y % OUTPUT_B;
    const index_t first_filter = group / STRIPS / OUTPUT_Y / OUTPUT_B * LANES;

    float sums[POSITIONS];
    FOR_EACH_POSITION sums[p] = 0.0f;

    NO_UNROLL for (index_t first = 0; first < WEIGHTS_F; first += LANES)
        NO_UNROLL for (index_t tap = 0; tap < WEIGHTS_Y * WEIGHTS_X; ++tap) {
            const index_t ky = tap / WEIGHTS_X, kx = tap % WEIGHTS_X;
            const index_t in_y = y * STRIDE_Y + ky * DILATION_Y - LOWER_PADDING_Y;
            /* Each lane reads one feature of the block. */
            float values[POSITIONS];
            FOR_EACH_POSITION {
                const index_t in_x = (first_x + p) * STRIDE_X + kx * DILATION_X - LOWER_PADDING_X;
                const bool inside = ((uindex_t)in_y < INPUT_Y) & ((uindex_t)in_x < INPUT_X);
                /* PoCL 3.1 miscompiles a branch around this read (docs/devices.md). */
                const float value =
                    BLOCK_READ(input, inside ? INPUT_AT(b, first, 0, in_y, in_x) : INPUT_OFFSET);
                values[p] = inside ? value : 0.0f;
            }
            share(values, POSITIONS, exchange);
            /* The rest of the last block may be padding, which holds anything. */
            UNROLL_ON_GPU for (int i = 0; i < LANES; ++i)
                if (WEIGHTS_F % LANES == 0 || first + i < WEIGHTS_F) {
                    const float factor =
                        BLOCK_READ(weights, WEIGHTS_AT(first_filter, first + i, 0, ky, kx));
                    FOR_EACH_POSITION sums[p] += from_lane(i, values, p, exchange) * factor;
                }
        }

    const index_t f = first_filter + LANE;
    FOR_EACH_POSITION {
        const index_t x = first_x + p;
        if (f < OUTPUT_F && x < OUTPUT_X) {
            const float result = layer_output(sums[p], BIAS_INDEX(b, f, 0, y, x), f, PASS_BUFFERS);
            STORE(output, OUTPUT_AT(b, f, 0, y, x), result);
        }
    }
}
