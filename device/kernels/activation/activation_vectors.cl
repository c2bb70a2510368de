#include "result.h"

typedef VECTOR(float, WIDTH) values_t;

VECTORISED(VECTOR(float, WIDTH)) KERNEL(KERNEL_NAME)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;

    const index_t source = INPUT_OFFSET + INPUT_ELEMENT(first);
    const values_t values = LOAD_REAL(WIDTH, input, source);
    values_t results = ACTIVATE_VECTOR(WIDTH, values);
#ifdef OUTPUT_GRAD_SIZE
    results *= LOAD_VECTOR(WIDTH, output_grad, source);
#endif
    STORE_VECTOR(WIDTH, output, OUTPUT_OFFSET + OUTPUT_ELEMENT(first), ROUNDED(results));
}
