#include "activation.h"
#include "memory.h"

KERNEL(reorder_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    float value = LOAD(input, INPUT_AT(b, f, z, y, x));
#if defined(MEAN_AT)
    value -= LOAD(mean, MEAN_AT(0, f, z, y, x));
#elif defined(MEAN_SIZE)
    value -= LOAD(mean, f);
#endif
#if ACTIVATE_IN_HALF
    ushort converted;
    vstore_half_rte(value, 0, (__private half*)&converted);
    value = vload_half(0, (__private half*)&converted);
#endif
    STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(value));
}
