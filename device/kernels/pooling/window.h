/* Where a window's taps lie along one axis, which is Z, Y or X. */
#include "modes.h"

#define TAP(axis, position, tap)                                                                   \
    ((position) * STRIDE_##axis + (tap) * DILATION_##axis - LOWER_PADDING_##axis)
#define IS_INSIDE(axis, coordinate) ((uindex_t)(coordinate) < INPUT_##axis)

/* How many of a window's taps come before that coordinate. */
#define TAPS_BEFORE(axis, position, end)                                                           \
    min((index_t)WINDOW_##axis,                                                                    \
        (max((index_t)0, (index_t)((end) - TAP(axis, position, 0))) + DILATION_##axis - 1) /       \
            (index_t)DILATION_##axis)
#if COUNTS_PADDING
#define COUNTED(axis, position) TAPS_BEFORE(axis, position, INPUT_##axis + UPPER_PADDING_##axis)
#else
#define COUNTED(axis, position)                                                                    \
    (TAPS_BEFORE(axis, position, INPUT_##axis) - TAPS_BEFORE(axis, position, 0))
#endif
#define DIVISOR(z, y, x) (COUNTED(Z, z) * COUNTED(Y, y) * COUNTED(X, x))
