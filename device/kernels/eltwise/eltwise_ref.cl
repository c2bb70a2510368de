#include "modes.h"

#define STRETCHED_AT(tensor)                                                                       \
    tensor##_AT(b % tensor##_B, f % tensor##_F, z % tensor##_Z, y % tensor##_Y, x % tensor##_X)

KERNEL(eltwise_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    float result = LOAD(input, STRETCHED_AT(INPUT)), operand;
#define TAKE(buffer, tensor)                                                                       \
    operand = LOAD(buffer, STRETCHED_AT(tensor));                                                  \
    result = COMBINED(result, operand);
    FOR_EACH_INPUT(TAKE)
    STORE_RESULT(1, OUTPUT_AT(b, f, z, y, x), result);
}
