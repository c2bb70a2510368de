/* Comes before a tiled matrix product, which sums over the features for each input place and tap.
 * Unless those sums are the outputs themselves, this launch then adds up each output's own. */
#ifdef TAP_SUMS_SIZE
#include "layer_output.h"
#include "phases.h"

KERNEL(add_taps)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    float sum = 0.0f;
    FOR_EACH_TAP(Z, z, kz, in_z) FOR_EACH_TAP(Y, y, ky, in_y) FOR_EACH_TAP(X, x, kx, in_x)
        sum += tap_sums[TAP_SUM_AT(b, f, in_z, in_y, in_x, kz, ky, kx)];
    STORE(output, OUTPUT_AT(b, f, z, y, x), layer_output(sum, f, f, PASS_BUFFERS));
}

/* From here on, what is stored to the output is a plain sum, and goes to `tap_sums`. */
#undef BIAS_SIZE
#undef ACTIVATION
#undef OUTPUT_SIZE
#undef OUTPUT_OFFSET
#undef DTYPE_OF_output
#define ACTIVATION NONE
#define OUTPUT_SIZE TAP_SUMS_SIZE
#define OUTPUT_OFFSET 0
#define DTYPE_OF_output tap_sum
#define STORE_tap_sum(width, at, value) STORE_f32(width, tap_sums + ((at) - output), value)
#define layer_output(sum, bias_index, feature, buffers) (sum)
#endif
