/* A work item works out the taps of one place, and uses them for several features in turn.
 *
 * Its vectors lie along the features, or else along x, where each of the LANES has its own taps. */
#include "result.h"
#include "sampling.h"

typedef VECTOR(float, WIDTH) values_t;
typedef union {
    values_t vector;
    float parts[WIDTH];
} lanes_t;

#define FOR_EACH_LANE UNROLL for (int lane = 0; lane < WIDTH; ++lane)
#define LANE_X (x + lane * ALONG_X)

/* Gives the offsets and the weights of an output's taps along one axis. */
#define FIND_TAPS(axis, i, offset_of, weight_of)                                                   \
    do {                                                                                           \
        const taps_t taps = TAPS_AT(axis, i);                                                      \
        float total = 0.0f;                                                                        \
        UNROLL_ON_GPU for (int tap = 0; tap < TAPS_##axis; ++tap) {                                \
            offset_of = PLACE(axis, taps, tap) * PITCH_##axis;                                     \
            total += weight_of = WEIGHT(axis, taps, tap);                                          \
        }                                                                                          \
        if (NORMALISES)                                                                            \
            UNROLL_ON_GPU for (int tap = 0; tap < TAPS_##axis; ++tap)                              \
                weight_of /= total;                                                                \
    } while (0)

INLINE values_t load_tap(index_t row, const index_t* offsets, BUFFERS)
{
#if ALONG_X
    lanes_t values;
    FOR_EACH_LANE values.parts[lane] = LOAD(input, row + offsets[lane]);
    return values.vector;
#else
    return LOAD_REAL(WIDTH, input, row + offsets[0]);
#endif
}

VECTORISED(VECTOR(float, WIDTH)) KERNEL(resize_planes)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= ITEMS)
        return;
    const index_t b = B_OF(item), z = Z_OF(item), y = Y_OF(item), x = X_OF(item);

    index_t z_offsets[TAPS_Z], y_offsets[TAPS_Y], x_offsets[TAPS_X][WIDTH];
    float z_weights[TAPS_Z], y_weights[TAPS_Y];
    lanes_t x_weights[TAPS_X];
    FIND_TAPS(Z, z, z_offsets[tap], z_weights[tap]);
    FIND_TAPS(Y, y, y_offsets[tap], y_weights[tap]);
    FOR_EACH_LANE FIND_TAPS(X, LANE_X, x_offsets[tap][lane], x_weights[tap].parts[lane]);

    NO_UNROLL for (index_t f = F_OF(item); f < OUTPUT_F; f += FEATURE_STEP) {
        lanes_t sums = {0.0f};
        UNROLL_ON_GPU for (int kz = 0; kz < TAPS_Z; ++kz)
            UNROLL_ON_GPU for (int ky = 0; ky < TAPS_Y; ++ky) {
                const index_t row = INPUT_AT(b, f, 0, 0, 0) + z_offsets[kz] + y_offsets[ky];
                values_t of_row = 0.0f;
                UNROLL_ON_GPU for (int kx = 0; kx < TAPS_X; ++kx)
                    of_row += x_weights[kx].vector * load_tap(row, x_offsets[kx], PASS_BUFFERS);
                sums.vector += z_weights[kz] * y_weights[ky] * of_row;
            }
        FOR_EACH_LANE if (!IS_SAMPLED(z, y, LANE_X))
            sums.parts[lane] = EXTRAPOLATION;
        const values_t results = sums.vector;
        STORE_RESULT(WIDTH, OUTPUT_AT(b, f, z, y, x), results);
    }
}
