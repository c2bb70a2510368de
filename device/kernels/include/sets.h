/* Finds the members of a set. They lie along each axis for which MEMBERS_ALONG_<axis> is 1.
 *
 * Give the members one flat loop. With a loop for each axis, the vectoriser of Intel's CPU runtime
 * 2026.2 miscompiles a sum (docs/devices.md). */
#include "common.h"

typedef struct {
    index_t input, output, feature;
} member_t;

INLINE index_t take_coordinate(uindex_t* rest, uindex_t extent)
{
    const index_t coordinate = *rest % extent;
    *rest /= extent;
    return coordinate;
}

/* A member's offsets in the input and the output, and its feature. */
INLINE member_t locate(uindex_t set, uindex_t member)
{
#define TAKE(axis) take_coordinate(MEMBERS_ALONG_##axis ? &member : &set, INPUT_##axis)
    const index_t x = TAKE(X), y = TAKE(Y), z = TAKE(Z), f = TAKE(F);
    const index_t b = MEMBERS_ALONG_B ? member : set;
    const member_t found = {INPUT_AT(b, f, z, y, x), OUTPUT_AT(b, f, z, y, x), f};
    return found;
}
