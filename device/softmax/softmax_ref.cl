#include "activation.h"
#include "memory.h"

#define CLASS_EXTENT(axis) (CLASSES_ALONG_##axis ? INPUT_##axis : 1)
#define SET_EXTENT(axis) (CLASSES_ALONG_##axis ? 1 : INPUT_##axis)

#define FOR_EACH_CLASS                                                                             \
    for (index_t b = set_b; b < set_b + CLASS_EXTENT(B); ++b)                                      \
        for (index_t f = set_f; f < set_f + CLASS_EXTENT(F); ++f)                                  \
            for (index_t z = set_z; z < set_z + CLASS_EXTENT(Z); ++z)                              \
                for (index_t y = set_y; y < set_y + CLASS_EXTENT(Y); ++y)                          \
                    for (index_t x = set_x; x < set_x + CLASS_EXTENT(X); ++x)

INLINE index_t take_coordinate(index_t* rest, index_t extent)
{
    const index_t coordinate = *rest % extent;
    *rest /= extent;
    return coordinate;
}

KERNEL(softmax_ref)(BUFFERS)
{
    index_t set = get_global_id(0);
    if (set >= SETS)
        return;
    const index_t set_x = take_coordinate(&set, SET_EXTENT(X));
    const index_t set_y = take_coordinate(&set, SET_EXTENT(Y));
    const index_t set_z = take_coordinate(&set, SET_EXTENT(Z));
    const index_t set_f = take_coordinate(&set, SET_EXTENT(F));
    const index_t set_b = set;

    float top = -INFINITY;
    FOR_EACH_CLASS
        top = fmax(top, LOAD(input, INPUT_AT(b, f, z, y, x)));

    float total = 0.0f;
    FOR_EACH_CLASS
        total += exp(LOAD(input, INPUT_AT(b, f, z, y, x)) - top);

    FOR_EACH_CLASS {
        const float share = exp(LOAD(input, INPUT_AT(b, f, z, y, x)) - top) / total;
        STORE(output, OUTPUT_AT(b, f, z, y, x), ACTIVATE(float, share));
    }
}
