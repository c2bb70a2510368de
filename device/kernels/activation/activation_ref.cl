#include "activation.h"
#include "memory.h"

KERNEL(activation_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const float value = LOAD(input, INPUT_AT(b, f, z, y, x));
    float result = ACTIVATE(value);
#ifdef OUTPUT_GRAD_SIZE
    result *= LOAD(output_grad, OUTPUT_GRAD_AT(b, f, z, y, x));
#endif
    STORE(output, OUTPUT_AT(b, f, z, y, x), result);
}
