#include "outside.h"

#define SOURCE(axis, i) folded(ORIGIN_##axis + (i) * STEP_##axis, KEPT_##axis)

KERNEL(slice_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    const index_t in_b = SOURCE(B, b), in_f = SOURCE(F, f), in_z = SOURCE(Z, z);
    const index_t in_y = SOURCE(Y, y), in_x = SOURCE(X, x);
    BITS value = FILLER;
    if ((uindex_t)in_b < KEPT_B && (uindex_t)in_f < KEPT_F && (uindex_t)in_z < KEPT_Z &&
        (uindex_t)in_y < KEPT_Y && (uindex_t)in_x < KEPT_X)
        value = READ(BITS, 1,
                     input + INPUT_AT(CROPPED_B + in_b, CROPPED_F + in_f, CROPPED_Z + in_z,
                                      CROPPED_Y + in_y, CROPPED_X + in_x));
    WRITE(BITS, 1, output + OUTPUT_AT(b, f, z, y, x)) = value;
}
