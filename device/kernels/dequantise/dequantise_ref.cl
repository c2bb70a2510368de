#include "activation.h"

KERNEL(dequantise_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    int steps = LOAD(input, INPUT_AT(b, f, z, y, x));
#ifdef ZERO_POINT_SIZE
    steps -= LOAD(zero_point, SCALE_INDEX(b, f, z, y, x));
#endif
    const float value = steps * LOAD(scale, SCALE_INDEX(b, f, z, y, x));
    STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(value));
}
