#include "activation.h"
#include "angles.h"

KERNEL(rope_ref)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    UNRAVEL(OUTPUT, item);

    float value = LOAD(input, INPUT_AT(b, f, z, y, x));
    if (x < 2 * PAIRS) {
#if PAIRS_HALVES
        const index_t pair = x % PAIRS, is_second = x / PAIRS, partner = (x + PAIRS) % (2 * PAIRS);
#else
        const index_t pair = x / 2, is_second = x % 2, partner = x ^ 1;
#endif
        const index_t token = b * TOKENS + (HEADS_FIRST ? y : f);
#ifdef COSINES_SIZE
        const float cosine = LOAD(cosines, TABLE_PLACE(token, pair));
        const float sine = LOAD(sines, TABLE_PLACE(token, pair));
#else
        const float angle = angle_of(token, pair, PASS_BUFFERS);
        const float cosine = MAGNITUDE * cos(angle), sine = MAGNITUDE * sin(angle);
#endif
        const float other = LOAD(input, INPUT_AT(b, f, z, y, partner));
        value = value * cosine + (is_second ? other : -other) * sine;
    }
    STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(value));
}
