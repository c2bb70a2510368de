#include "memory.h"

KERNEL(fully_connected_grad_weights_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item); /* b counts the layer's outputs here */

    float sum = 0.0f;
    for (index_t sample = 0; sample < INPUT_B; ++sample)
        sum += LOAD(output_grad, OUTPUT_GRAD_AT(sample, b, 0, 0, 0)) *
               LOAD(input, INPUT_AT(sample, f, z, y, x));
    STORE(output, OUTPUT_AT(b, f, z, y, x), sum);
}
