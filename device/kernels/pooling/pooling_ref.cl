#include "window.h"

KERNEL(pooling_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    float pooled = NEUTRAL;
    for (index_t tap = 0; tap < (index_t)WINDOW_Z * WINDOW_Y * WINDOW_X; ++tap) {
        const index_t in_z = TAP(Z, z, tap / WINDOW_X / WINDOW_Y);
        const index_t in_y = TAP(Y, y, tap / WINDOW_X % WINDOW_Y);
        const index_t in_x = TAP(X, x, tap % WINDOW_X);
        if (IS_INSIDE(Z, in_z) && IS_INSIDE(Y, in_y) && IS_INSIDE(X, in_x)) {
            const float value = LOAD(input, INPUT_AT(b, f, in_z, in_y, in_x));
            pooled = POOLED(pooled, value);
        }
    }
    const float result = FINISHED(pooled, DIVISOR(z, y, x));
    STORE_RESULT(1, OUTPUT_AT(b, f, z, y, x), result);
}
