/* Finds the taps that reach an output, without trying the others.
 *
 * Tap t brings input i to the place i * stride + t * dilation of the uncropped output. So a place
 * takes every TAP_STEP-th tap, and its phase, the remainder by the stride, says which is first. */
#include "common.h"

INLINE index_t first_tap(index_t place, index_t stride, index_t dilation, index_t step, index_t taps)
{
    if (place < 0)
        return taps;
    if (dilation == 1)
        return (uindex_t)place % stride;
    for (index_t tap = 0; tap < min(step, taps); ++tap)
        if ((place - tap * dilation) % stride == 0)
            return tap;
    return taps;
}

#define FIRST_TAP(axis, place)                                                                     \
    first_tap(place, STRIDE_##axis, DILATION_##axis, TAP_STEP_##axis, WEIGHTS_##axis)

/* Runs a statement with each `tap` that reaches output i along an axis, and the input `from`. */
#define FOR_EACH_TAP(axis, i, tap, from)                                                           \
    for (index_t tap = FIRST_TAP(axis, (i) + CROPPED_##axis),                                      \
                 from = ((i) + CROPPED_##axis - tap * DILATION_##axis) / STRIDE_##axis;            \
         tap < WEIGHTS_##axis;                                                                     \
         tap += TAP_STEP_##axis, from -= TAP_STEP_##axis * DILATION_##axis / STRIDE_##axis)        \
        if ((uindex_t)from < INPUT_##axis)
