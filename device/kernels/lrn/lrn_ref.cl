#include "activation.h"

KERNEL(lrn_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const index_t end = min(f - BEFORE + WINDOW, (index_t)INPUT_F);
    float squares = 0.0f;
    for (index_t other = max(f - BEFORE, (index_t)0); other < end; ++other) {
        const float value = LOAD(input, INPUT_AT(b, other, z, y, x));
        squares += value * value;
    }
    const float response = pow(K + ALPHA_PER_TERM * squares, -BETA);
    const float result = LOAD(input, INPUT_AT(b, f, z, y, x)) * response;
    STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(result));
}
