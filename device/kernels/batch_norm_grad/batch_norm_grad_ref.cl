#include "../batch_norm/batch_items.h"
#include "gradient.h"

GROUP_OF(GROUP_SIZE) KERNEL(batch_norm_grad_ref)(BUFFERS)
{
    __local float shared[GROUP_SIZE];
    if (get_group_id(0) > 0)
        return;

    float sum = 0.0f, products = 0.0f;
    FOR_MY_SHARE {
        const float g = LOAD(output_grad, HERE(OUTPUT_GRAD_AT));
        sum += g;
        products += g * LOAD(input, HERE(INPUT_AT));
    }
    const float mean = group_sum(sum, shared) / COUNT;
    const float slope = group_sum(products, shared) / COUNT;

    FOR_MY_SHARE {
        const float g = LOAD(output_grad, HERE(OUTPUT_GRAD_AT)), u = LOAD(input, HERE(INPUT_AT));
        const float gradient = UNCLIPPED(g, u, mean, slope, LOAD(inv_var, FEATURE));
        STORE(output, HERE(OUTPUT_AT), CLIPPED(float, gradient));
    }
}
