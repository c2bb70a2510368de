#include "result.h"
#include "sampling.h"

KERNEL(resize_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

#if defined(MODE_NEAREST)
    BITS value = EXTRAPOLATION;
    if (IS_SAMPLED(z, y, x))
        value = READ(BITS, 1, input + INPUT_AT(b, f, NEAREST(Z, z), NEAREST(Y, y), NEAREST(X, x)));
    WRITE(BITS, 1, output + OUTPUT_AT(b, f, z, y, x)) = value;
#else
    const taps_t in_z = TAPS_AT(Z, z), in_y = TAPS_AT(Y, y), in_x = TAPS_AT(X, x);
    float sum = 0.0f, total = 0.0f;
    for (index_t kz = 0; kz < TAPS_Z; ++kz)
        for (index_t ky = 0; ky < TAPS_Y; ++ky)
            for (index_t kx = 0; kx < TAPS_X; ++kx) {
                const float weight = WEIGHT(Z, in_z, kz) * WEIGHT(Y, in_y, ky) * WEIGHT(X, in_x, kx);
                sum += weight * LOAD(input, INPUT_AT(b, f, PLACE(Z, in_z, kz), PLACE(Y, in_y, ky),
                                                     PLACE(X, in_x, kx)));
                total += weight;
            }
#if NORMALISES
    sum /= total;
#endif
    const float value = IS_SAMPLED(z, y, x) ? sum : EXTRAPOLATION;
    STORE_RESULT(1, OUTPUT_AT(b, f, z, y, x), value);
#endif
}
