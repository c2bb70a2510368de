#include "range.h"

KERNEL(find_ranges)(BUFFERS)
{
    const index_t part = get_global_id(0);
    if (part >= PARTS)
        return;
    float2 range = 0.0f;
    for (index_t item = part; item < INPUT_SIZE; item += PARTS) {
        UNRAVEL(INPUT, item);
        const float value = LOAD(input, INPUT_AT(b, f, z, y, x));
        range = fmax(range, (float2)(-value, value));
    }
    STORE_VECTOR(2, ranges, 2 * part, range);
}

KERNEL(join_ranges)(BUFFERS)
{
    float2 range = 0.0f;
    for (index_t part = 0; part < PARTS; ++part)
        range = fmax(range, LOAD_VECTOR(2, ranges, 2 * part));
    STORE(scale, 0, scale_of(range));
    STORE(zero_point, 0, zero_point_of(range));
}

KERNEL(dynamic_quantise_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);
    const float steps = rint(LOAD(input, INPUT_AT(b, f, z, y, x)) / LOAD(scale, 0));
    STORE(output, OUTPUT_AT(b, f, z, y, x), steps + LOAD(zero_point, 0));
}
