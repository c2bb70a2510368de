#include "activation.h"

typedef VECTOR(float, WIDTH) values_t;

VECTORISED(VECTOR(float, WIDTH)) KERNEL(quantise_vectors)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;

    const values_t values = LOAD_VECTOR(WIDTH, input, INPUT_OFFSET + INPUT_ELEMENT(first));
    /* Where the vector shares a scale, this is its only division. */
    const values_t inverse = 1.0f / LOAD_VECTOR(SCALE_WIDTH, scale, SCALE_ELEMENT(first));
    values_t steps = rint(ACTIVATE_VECTOR(WIDTH, values) * inverse);
#ifdef ZERO_POINT_SIZE
    steps += LOAD_REAL(SCALE_WIDTH, zero_point, SCALE_ELEMENT(first));
#endif
    STORE_VECTOR(WIDTH, output, OUTPUT_OFFSET + OUTPUT_ELEMENT(first), steps);
}
