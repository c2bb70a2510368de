#include "activation.h"

KERNEL(scale_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);
    const float value = LOAD(input, INPUT_AT(b, f, z, y, x));
    const float product = value * LOAD(gain, GAIN_AT(b, f, z, y, x)) * FACTOR;
    STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(product));
}
