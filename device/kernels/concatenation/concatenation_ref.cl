#include "result.h"

KERNEL(concatenation_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    /* The coordinates within each input in turn. */
    struct {
        index_t B, F, Z, Y, X;
    } in = {b, f, z, y, x};
    float value = 0.0f;
#define TAKE(buffer, tensor)                                                                       \
    if ((uindex_t)in.AXIS < JOIN(tensor##_, AXIS))                                                 \
        value = LOAD(buffer, tensor##_AT(in.B, in.F, in.Z, in.Y, in.X));                           \
    in.AXIS -= JOIN(tensor##_, AXIS);
    FOR_EACH_INPUT(TAKE)
    STORE_RESULT(1, OUTPUT_AT(b, f, z, y, x), value);
}
