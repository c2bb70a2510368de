#include "modes.h"

typedef VECTOR(float, WIDTH) values_t;

/* An input that is stretched along the vector has a width of 1, and fills every component. */
#define OPERAND(buffer, tensor)                                                                    \
    LOAD_REAL(tensor##_WIDTH, buffer, tensor##_OFFSET + tensor##_ELEMENT(first))

VECTORISED(VECTOR(float, WIDTH)) KERNEL(eltwise_vectors)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;

    values_t results = OPERAND(input, INPUT), operands;
#define TAKE(buffer, tensor)                                                                       \
    operands = OPERAND(buffer, tensor);                                                            \
    results = COMBINED(results, operands);
    FOR_EACH_INPUT(TAKE)
    STORE_RESULT(WIDTH, OUTPUT_OFFSET + OUTPUT_ELEMENT(first), results);
}
