#include "activation.h"
#include "sets.h"

KERNEL(softmax_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    float top = -INFINITY;
    for (index_t member = 0; member < MEMBERS; ++member)
        top = fmax(top, LOAD(input, locate(set, member).input));

    float total = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member)
        total += exp(LOAD(input, locate(set, member).input) - top);

    for (index_t member = 0; member < MEMBERS; ++member) {
        const member_t at = locate(set, member);
        const float share = exp(LOAD(input, at.input) - top) / total;
        STORE(output, at.output, ACTIVATE(share));
    }
}
