/* A work item makes ROWS outputs, one above the other, for a vector of features. It pools each line
 * of the input once, and gives that to every window that holds the line. */
#include "window.h"

#define LINES ((ROWS - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y + 1)
#define FOR_EACH_ROW UNROLL for (int row = 0; row < ROWS; ++row)

typedef VECTOR(float, WIDTH) values_t;

INLINE values_t pool_line(index_t b, index_t f, index_t in_z, index_t in_y, index_t x, BUFFERS)
{
    values_t pooled = NEUTRAL;
    UNROLL for (int tap = 0; tap < WINDOW_X; ++tap) {
        const index_t in_x = TAP(X, x, tap);
        values_t values = NEUTRAL;
        if (IS_INSIDE(Z, in_z) & IS_INSIDE(Y, in_y) & IS_INSIDE(X, in_x))
            values = LOAD_REAL(WIDTH, input, INPUT_AT(b, f, in_z, in_y, in_x));
        pooled = POOLED(pooled, values);
    }
    return pooled;
}

VECTORISED(VECTOR(float, WIDTH)) KERNEL(pooling_columns)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= ITEMS)
        return;
    const index_t b = ITEM_B(item), f = ITEM_F(item), z = ITEM_Z(item), x = ITEM_X(item);
    const index_t first_y = ITEM_Y(item);

    values_t pooled[ROWS];
    FOR_EACH_ROW pooled[row] = NEUTRAL;
    NO_UNROLL for (index_t plane = 0; plane < WINDOW_Z; ++plane)
        UNROLL for (int line = 0; line < LINES; ++line) {
            const values_t values =
                pool_line(b, f, TAP(Z, z, plane), TAP(Y, first_y, 0) + line, x, PASS_BUFFERS);
            FOR_EACH_ROW {
                const uint reach = line - row * STRIDE_Y;
                if (reach < WINDOW_Y * DILATION_Y && reach % DILATION_Y == 0)
                    pooled[row] = POOLED(pooled[row], values);
            }
        }
    FOR_EACH_ROW {
        const index_t y = first_y + row;
        if (y < OUTPUT_Y) {
            const values_t results = FINISHED(pooled[row], DIVISOR(z, y, x));
            STORE_RESULT(WIDTH, OUTPUT_AT(b, f, z, y, x), results);
        }
    }
}
