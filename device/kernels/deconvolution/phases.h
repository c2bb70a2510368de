/* Finds the taps that reach an output, without trying the others; see phases.py.
 *
 * Tap t brings input i to the place i * stride + t * dilation of the uncropped output. So a place
 * takes every TAP_STEP-th tap, and its phase, the remainder by the stride, says which is first. */
#include "common.h"

#define PHASE(axis, i) (((uindex_t)(i) + FIRST_PHASE_##axis) % STRIDE_##axis)
#define FIRST_TAP(axis, i)                                                                         \
    (PHASE(axis, i) % COMMON_FACTOR_##axis                                                         \
         ? WEIGHTS_##axis                                                                          \
         : PHASE(axis, i) / COMMON_FACTOR_##axis * INVERSE_##axis % TAP_STEP_##axis)

/* Runs a statement with each `tap` that reaches output i along an axis, and the input `from`. */
#define FOR_EACH_TAP(axis, i, tap, from)                                                           \
    for (index_t tap = FIRST_TAP(axis, i),                                                         \
                 from = ((i) + CROPPED_##axis - tap * DILATION_##axis) / STRIDE_##axis;            \
         tap < WEIGHTS_##axis;                                                                     \
         tap += TAP_STEP_##axis, from -= DILATION_##axis / COMMON_FACTOR_##axis)                   \
        if ((uindex_t)from < INPUT_##axis)
