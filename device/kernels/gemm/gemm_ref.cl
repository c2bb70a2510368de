#include "layer_output.h"

KERNEL(gemm_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    sum_t sum = 0;
    for (index_t k = 0; k < DEPTH; ++k)
        sum += LOAD(input, A_AT(b, f, z, y, x, k)) * LOAD(input_1, B_AT(b, f, z, y, x, k));
    const float result = layer_output(sum, C_AT(b, f, z, y, x), 0, PASS_BUFFERS);
    STORE(output, OUTPUT_AT(b, f, z, y, x), result);
}
