#include "group_sum.h"
#include "layer_output.h"

#define FOR_EACH_OUTPUT UNROLL for (int o = 0; o < OUTPUTS; ++o)

typedef VECTOR(SUM_TYPE, WIDTH) loaded_t;
typedef VECTOR(SUM_TYPE, OUTPUTS) totals_t;

DEFINE_GROUP_SUM(totals_t, LANES, 1)

GROUP_OF(LANES) VECTORISED(VECTOR(SUM_TYPE, WIDTH))
KERNEL(fully_connected_batch_1)(BUFFERS)
{
    __local totals_t shared[LANES];
    const index_t first_output = get_group_id(0) * OUTPUTS, lane = get_local_id(0);

    loaded_t sums[OUTPUTS];
    FOR_EACH_OUTPUT sums[o] = 0;
    _Pragma("unroll 2") for (index_t k = lane * WIDTH; k < INPUT_SIZE; k += LANES * WIDTH) {
        const loaded_t values = LOAD_VECTOR(WIDTH, input, k);
        FOR_EACH_OUTPUT {
            /* Outputs past the end repeat the last one, and are not stored. */
            const index_t row = min(first_output + o, (index_t)OUTPUT_F - 1);
            sums[o] += values * LOAD_VECTOR(WIDTH, weights, row * INPUT_SIZE + k);
        }
    }

    union {
        totals_t vector;
        sum_t parts[OUTPUTS];
    } totals;
    FOR_EACH_OUTPUT totals.parts[o] = FOLD(WIDTH, ADD, sums[o]);
    totals.vector = group_sum(totals.vector, shared);
    FOR_EACH_OUTPUT {
        const index_t f = first_output + o;
        if (lane == 0 && f < OUTPUT_F) {
            const float result =
                layer_output(totals.parts[o], BIAS_INDEX(0, f, 0, 0, 0), f, PASS_BUFFERS);
            STORE(output, OUTPUT_AT(0, f, 0, 0, 0), result);
        }
    }
}
