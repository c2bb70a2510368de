/* A work item makes a RUN of features at a vector of positions, and loads each value once. */
#include "activation.h"

#define RUNS ((INPUT_F + RUN - 1) / RUN)
#define PLACES (INPUT_SIZE / INPUT_F / WIDTH)
#define AT(tensor, feature) (tensor##_OFFSET + tensor##_POSITION(position) + tensor##_FEATURE(feature))

typedef VECTOR(float, WIDTH) values_t;

INLINE values_t response(values_t base)
{
#if BETA_IS_THREE_QUARTERS
    /* The usual power needs only roots, which cost a fraction of `pow`. */
    const values_t root = rsqrt(base);
    return root * sqrt(root);
#else
    return pow(base, (values_t)-BETA);
#endif
}

VECTORISED(VECTOR(float, WIDTH)) KERNEL(lrn_runs)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
    if (item >= (index_t)RUNS * PLACES)
        return;
    const index_t first = (RUNS_FIRST ? item % RUNS : item / PLACES) * RUN;
    const index_t position = (RUNS_FIRST ? item / RUNS : item % PLACES) * WIDTH;

    values_t values[RUN + WINDOW - 1];
    UNROLL for (int i = 0; i < RUN + WINDOW - 1; ++i) {
        const uindex_t feature = first - BEFORE + i;
        values[i] = 0.0f;
        if (feature < INPUT_F)
            values[i] = LOAD_VECTOR(WIDTH, input, AT(INPUT, feature));
    }
    UNROLL for (int i = 0; i < RUN; ++i) {
        values_t squares = 0.0f;
        UNROLL for (int tap = 0; tap < WINDOW; ++tap)
            squares += values[i + tap] * values[i + tap];
        const values_t results = values[i + BEFORE] * response(K + ALPHA_PER_TERM * squares);
        if (first + i < INPUT_F)
            STORE_VECTOR(WIDTH, output, AT(OUTPUT, first + i), ACTIVATE_VECTOR(WIDTH, results));
    }
}
