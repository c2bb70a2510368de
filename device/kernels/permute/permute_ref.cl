#include "result.h"

KERNEL(permute_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= INPUT_SIZE)
        return;
    UNRAVEL(INPUT, item);

    const float value = LOAD(input, INPUT_AT(b, f, z, y, x));
    STORE_RESULT(1, PERMUTED_AT(b, f, z, y, x), value);
}
