/* The classes are one flat loop. With a loop for each axis, the vectoriser of Intel's CPU runtime
 * 2026.2 miscompiles the sum (docs/devices.md). */
#include "activation.h"
#include "memory.h"

#define FOR_EACH_CLASS for (index_t member = 0; member < CLASSES; ++member)

typedef struct {
    index_t in, out;
} offsets_t;

INLINE index_t take_coordinate(uindex_t* rest, uindex_t extent)
{
    const index_t coordinate = *rest % extent;
    *rest /= extent;
    return coordinate;
}

INLINE offsets_t locate(uindex_t set, uindex_t member)
{
#define TAKE(axis) take_coordinate(CLASSES_ALONG_##axis ? &member : &set, INPUT_##axis)
    const index_t x = TAKE(X), y = TAKE(Y), z = TAKE(Z), f = TAKE(F), b = TAKE(B);
    const offsets_t offsets = {INPUT_AT(b, f, z, y, x), OUTPUT_AT(b, f, z, y, x)};
    return offsets;
}

KERNEL(softmax_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    float top = -INFINITY;
    FOR_EACH_CLASS
        top = fmax(top, LOAD(input, locate(set, member).in));

    float total = 0.0f;
    FOR_EACH_CLASS
        total += exp(LOAD(input, locate(set, member).in) - top);

    FOR_EACH_CLASS {
        const offsets_t at = locate(set, member);
        const float share = exp(LOAD(input, at.in) - top) / total;
        STORE(output, at.out, ACTIVATE(share));
    }
}
