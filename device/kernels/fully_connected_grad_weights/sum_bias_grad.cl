#include "memory.h"

#ifdef BIAS_GRAD_SIZE
KERNEL(sum_bias_grad)(BUFFERS)
{
    const index_t o = get_global_id(0);
    if (o >= BIAS_GRAD_SIZE)
        return;
    float sum = 0.0f;
    for (index_t b = 0; b < OUTPUT_GRAD_B; ++b)
        sum += LOAD(output_grad, OUTPUT_GRAD_AT(b, o, 0, 0, 0));
    STORE(bias_grad, o, sum);
}
#endif
