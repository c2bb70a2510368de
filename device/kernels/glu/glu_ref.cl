#define WIDTH 1
#include "gate.h"

KERNEL(glu_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const index_t source = INPUT_AT(b, f, z, y, x);
    STORE(output, OUTPUT_AT(b, f, z, y, x), gated(LOAD(input, source), LOAD(input_1, source)));
}
