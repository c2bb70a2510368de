/* A slice is WORDS words of four features. Whole slices are summed: the layouts fill them out with
 * zeros. A fully connected layer is a convolution whose window is the whole input. */
#include "group_sum.h"
#include "integer_dot.h"
#include "layer_output.h"

#define GROUP_SIZE (ROW_LANES * SUM_LANES)
#define TAP_LANES (SUM_LANES / SLICE_LANES)
#define FOR_EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)

typedef VECTOR(int, OUTPUTS) sums_t;
typedef union {
    VECTOR(uint, WORDS) vector;
    uint words[WORDS];
} slice_t;

DEFINE_GROUP_SUM(sums_t, SUM_LANES, ROW_LANES)

#define UNRAVEL_POSITION(n)                                                                        \
    const index_t x = (uindex_t)(n) % OUTPUT_X, y = (uindex_t)(n) / OUTPUT_X % OUTPUT_Y,           \
                  b = (uindex_t)(n) / OUTPUT_X / OUTPUT_Y

INLINE void store_block(sums_t sums, index_t position, index_t first_output, BUFFERS)
{
    UNRAVEL_POSITION(position);
    int parts[OUTPUTS];
    VECTOR(vstore, OUTPUTS)(sums, 0, parts);
#define RESULT(i) layer_output(parts[quad + i], BIAS_INDEX(b, f + i, 0, y, x), f + i, PASS_BUFFERS)
    UNROLL_ON_GPU for (int quad = 0; quad < OUTPUTS; quad += 4) {
        const index_t f = first_output + quad;
        if (STORES_QUADS && f + 4 <= OUTPUT_F) {
            const float4 results = (float4)(RESULT(0), RESULT(1), RESULT(2), RESULT(3));
            STORE_VECTOR(4, output, OUTPUT_AT(b, f, 0, y, x), results);
        } else if (!STORES_QUADS || OUTPUT_F % 4) {
            UNROLL_ON_GPU for (int i = 0; i < 4; ++i)
                if (f + i < OUTPUT_F)
                    STORE(output, OUTPUT_AT(b, f + i, 0, y, x), RESULT(i));
        }
    }
}

GROUP_OF(GROUP_SIZE) VECTORISED(VECTOR(int, OUTPUTS))
KERNEL(KERNEL_NAME)(BUFFERS)
{
    __local sums_t shared[GROUP_SIZE];
    /* Groups that run together share their positions, which are then read from cache. */
    const uindex_t group = get_group_id(0);
    const index_t first_output = group % OUTPUT_BLOCKS * OUTPUTS;
    const index_t first_feature = first_output / FILTERS_PER_GROUP * WEIGHTS_F;
    const int sum_lane = (uint)get_local_id(0) / ROW_LANES;
    const index_t first_position =
        group / OUTPUT_BLOCKS * ROWS * ROW_LANES + (uint)get_local_id(0) % ROW_LANES;

    sums_t sums[ROWS];
    FOR_EACH_ROW sums[r] = 0;

    NO_UNROLL for (index_t tap = sum_lane / SLICE_LANES; tap < WEIGHTS_Y * WEIGHTS_X; tap += TAP_LANES) {
        const index_t ky = tap / WEIGHTS_X, kx = tap % WEIGHTS_X;
        index_t starts[ROWS];
        bool inside[ROWS];
        FOR_EACH_ROW {
            /* Positions past the end repeat the last one, and are not stored. */
            UNRAVEL_POSITION(min(first_position + r * ROW_LANES, (index_t)POSITIONS - 1));
            const index_t in_y = y * STRIDE_Y + ky * DILATION_Y - LOWER_PADDING_Y;
            const index_t in_x = x * STRIDE_X + kx * DILATION_X - LOWER_PADDING_X;
            inside[r] = ((uindex_t)in_y < INPUT_Y) & ((uindex_t)in_x < INPUT_X);
            starts[r] = inside[r] ? INPUT_AT(b, first_feature, 0, in_y, in_x) : 0;
        }
        NO_UNROLL for (index_t slice = sum_lane % SLICE_LANES; slice < SLICES; slice += SLICE_LANES) {
            const index_t along = slice * (INPUT_AT(0, 4 * WORDS, 0, 0, 0) - INPUT_OFFSET);
            slice_t data[ROWS];
            FOR_EACH_ROW {
                data[r].vector = 0;
                if (inside[r])
                    data[r].vector = READ(uint, WORDS, input + starts[r] + along);
            }
            const index_t block = WEIGHTS_AT(first_output, slice * 4 * WORDS, 0, ky, kx);
            UNROLL for (int word = 0; word < WORDS; ++word) {
                const VECTOR(uint, OUTPUTS) factors =
                    READ(uint, OUTPUTS, weights + block + word * 4 * OUTPUTS);
                FOR_EACH_ROW
                    sums[r] = JOIN(add_dots_, OUTPUTS)(sums[r], data[r].words[word], factors);
            }
        }
    }

    FOR_EACH_ROW sums[r] = group_sum(sums[r], shared);
    UNROLL_ON_GPU for (int r = 0; r < ROWS; ++r)
        if (sum_lane == 0 && first_position + r * ROW_LANES < POSITIONS)
            store_block(sums[r], first_position + r * ROW_LANES, first_output, PASS_BUFFERS);
}
