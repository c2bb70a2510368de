#include "memory.h"

KERNEL(fully_connected_grad_input_ref)(BUFFERS)
{
    const index_t b = get_global_id(0) % OUTPUT_B, f = get_global_id(0) / OUTPUT_B;
    const index_t x = get_global_id(1);
    const index_t y = get_global_id(2) % OUTPUT_Y, z = get_global_id(2) / OUTPUT_Y;

    float sum = 0.0f;
    for (index_t o = 0; o < OUTPUT_GRAD_F; ++o)
        sum += LOAD(output_grad, OUTPUT_GRAD_AT(b, o, 0, 0, 0)) *
               LOAD(weights, WEIGHTS_AT(o, f, z, y, x));
    STORE(output, OUTPUT_AT(b, f, z, y, x), sum);
}
