#include "gate.h"

VECTORISED(VECTOR(float, WIDTH)) KERNEL(glu_vectors)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;

    const index_t source = INPUT_OFFSET + INPUT_ELEMENT(first);
    const values_t results =
        gated(LOAD_VECTOR(WIDTH, input, source), LOAD_VECTOR(WIDTH, input_1, source));
    STORE_VECTOR(WIDTH, output, OUTPUT_OFFSET + OUTPUT_ELEMENT(first), results);
}
