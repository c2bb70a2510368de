#include "activation.h"

VECTORISED(VECTOR(float, WIDTH)) KERNEL(dequantise_vectors)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;

    VECTOR(float, WIDTH) values = LOAD_REAL(WIDTH, input, INPUT_OFFSET + INPUT_ELEMENT(first));
#ifdef ZERO_POINT_SIZE
    values -= LOAD_REAL(SCALE_WIDTH, zero_point, SCALE_ELEMENT(first));
#endif
    values *= LOAD_VECTOR(SCALE_WIDTH, scale, SCALE_ELEMENT(first));
    STORE_VECTOR(WIDTH, output, OUTPUT_OFFSET + OUTPUT_ELEMENT(first), ACTIVATE_VECTOR(WIDTH, values));
}
