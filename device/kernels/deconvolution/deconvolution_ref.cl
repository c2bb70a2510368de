#include "layer_output.h"
#include "phases.h"

KERNEL(deconvolution_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);
    const index_t first_feature = f / WEIGHTS_F * GROUP_FEATURES, filter = f % WEIGHTS_F;

    float sum = 0.0f;
    FOR_EACH_TAP(Z, z, kz, in_z) FOR_EACH_TAP(Y, y, ky, in_y) FOR_EACH_TAP(X, x, kx, in_x)
        for (index_t i = first_feature; i < first_feature + GROUP_FEATURES; ++i)
            sum += LOAD(input, INPUT_AT(b, i, in_z, in_y, in_x)) *
                   LOAD(weights, WEIGHTS_AT(i, filter, kz, ky, kx));
    STORE(output, OUTPUT_AT(b, f, z, y, x), layer_output(sum, f, f, PASS_BUFFERS));
}
