#include "layer_output.h"
#include "sub_group.h"

#define STEP 8
#define FOR_EACH_FEATURE UNROLL for (int i = 0; i < STEP; ++i)
#define FOR_EACH_FILTER UNROLL for (int o = 0; o < LANES; ++o)

/* Positions are counted along x alone: both input layouts keep y and x flattened. */
#define READ_FEATURE(f) BLOCK_READ(input, INPUT_AT(b, f, 0, 0, first_position))

SUB_GROUP_KERNEL(convolution_bfyx_1x1)(BUFFERS, int part)
{
    __local float exchange[STEP * LANES];
    const index_t first_position = get_group_id(0) * LANES, b = get_group_id(2);
    const index_t first_filter = part * (index_t)FILTERS_PER_LAUNCH + get_group_id(1) * LANES;
    const index_t last_filter = (part + 1) * (index_t)FILTERS_PER_LAUNCH - 1;

    float sums[LANES];
    FOR_EACH_FILTER sums[o] = 0.0f;

    NO_UNROLL for (index_t first = 0; first < WEIGHTS_F; first += STEP) {
        /* Each lane reads the weights of one filter. */
        float factors[STEP];
        FOR_EACH_FEATURE {
#if LAUNCHES > 1 && defined(LEFTOVERS)
            /* This part's filters do not start a block of the weights. */
            const index_t filter = min(first_filter + LANE, last_filter);
            factors[i] = LOAD(weights, WEIGHTS_AT(filter, first + i, 0, 0, 0));
#else
            factors[i] = BLOCK_READ(weights, WEIGHTS_AT(first_filter, first + i, 0, 0, 0));
#endif
        }
        share(factors, STEP, exchange);

#if DEPTHWISE
        FOR_EACH_FILTER {
            const index_t own = min(first_filter + o, last_filter) / FILTERS_PER_PART * WEIGHTS_F;
            UNROLL for (int i = 0; i < WEIGHTS_F; ++i)
                sums[o] += READ_FEATURE(own + i) * from_lane(o, factors, i, exchange);
        }
#else
        FOR_EACH_FEATURE {
            /* Past the input's features lie zeros, but past a part's lie the next part's. */
            float value = 0.0f;
            if (LAUNCHES == 1 || first + i < WEIGHTS_F)
                value = READ_FEATURE(part * (index_t)WEIGHTS_F + first + i);
            FOR_EACH_FILTER sums[o] += value * from_lane(o, factors, i, exchange);
        }
#endif
    }

    const index_t position = first_position + LANE;
    const index_t y = position / OUTPUT_X, x = position % OUTPUT_X;
    FOR_EACH_FILTER {
        const index_t f = first_filter + o;
        bool exists = position < OUTPUT_Y * OUTPUT_X;
#ifdef LEFTOVERS
        exists &= f <= last_filter;
#endif
        if (exists) {
            const float result = layer_output(sums[o], BIAS_INDEX(b, f, 0, y, x), f, PASS_BUFFERS);
            STORE(output, OUTPUT_AT(b, f, 0, y, x), result);
        }
    }
}
