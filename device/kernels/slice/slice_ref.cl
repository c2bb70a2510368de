#include "places.h"

KERNEL(slice_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const index_t source = offset_at(b * STEP_B, f * STEP_F, z * STEP_Z, y * STEP_Y, x * STEP_X);
    WRITE(BITS, 1, output + OUTPUT_AT(b, f, z, y, x)) =
        source < 0 ? FILLER : READ(BITS, 1, input + source);
}
