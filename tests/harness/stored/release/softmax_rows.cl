#include "memory.h"

KERNEL(softmax_rows)(BUFFERS)
{
    const index_t b = get_global_id(0);
    if (b >= INPUT_B)
        return;
    float row[CLASSES], top = -INFINITY, total = 0.0f;
    for (int f = 0; f < CLASSES; ++f)
        top = fmax(top, row[f] = LOAD(input, INPUT_AT(b, f, 0, 0, 0)));
    for (int f = 0; f < CLASSES; ++f)
        total += row[f] = exp(row[f] - top);
    for (int f = 0; f < CLASSES; ++f)
        STORE(output, OUTPUT_AT(b, f, 0, 0, 0), row[f] / total);
}
