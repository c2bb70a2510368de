#include "activation.h"

KERNEL(quantise_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const float value = LOAD(input, INPUT_AT(b, f, z, y, x));
    float steps = rint(ACTIVATE(value) / LOAD(scale, SCALE_INDEX(b, f, z, y, x)));
#ifdef ZERO_POINT_SIZE
    steps += LOAD(zero_point, SCALE_INDEX(b, f, z, y, x));
#endif
    STORE(output, OUTPUT_AT(b, f, z, y, x), steps);
}
