#include "layer_output.h"

KERNEL(fully_connected_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    const index_t b = COORDINATE(OUTPUT, B, item), o = COORDINATE(OUTPUT, F, item);

    sum_t sum = 0;
    for (index_t f = 0; f < INPUT_F; ++f)
        for (index_t z = 0; z < INPUT_Z; ++z)
            for (index_t y = 0; y < INPUT_Y; ++y)
                for (index_t x = 0; x < INPUT_X; ++x)
                    sum += LOAD(input, INPUT_AT(b, f, z, y, x)) *
                           LOAD(weights, WEIGHTS_AT(o, f, z, y, x));
    const float result = layer_output(sum, BIAS_INDEX(b, o, 0, 0, 0), o, PASS_BUFFERS);
    STORE(output, OUTPUT_AT(b, o, 0, 0, 0), result);
}
