#include "index.h"

KERNEL(gather_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const index_t place = named_place(INDEX_AT(b, f, z, y, x), PASS_BUFFERS);
    BITS value = 0;
    if (EXISTS(place))
        value = READ(BITS, 1, input + SOURCE_AT(place, b, f, z, y, x));
    WRITE(BITS, 1, output + OUTPUT_AT(b, f, z, y, x)) = value;
}
