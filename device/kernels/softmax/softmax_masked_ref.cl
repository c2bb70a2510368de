#include "activation.h"
#include "masking.h"
#include "sets.h"

INLINE float logit_of(uindex_t set, uindex_t member, BUFFERS)
{
    const float value = LOAD(input, locate(set, member).input);
    const index_t x = TAKE(X), y = TAKE(Y), z = TAKE(Z), f = TAKE(F), b = TAKE(B);
    return LOGITS(value, 1, STRETCHED_MASK_AT(b, f, z, y, x));
}

KERNEL(softmax_masked_ref)(BUFFERS)
{
    const index_t set = get_global_id(0);
    if (set >= SETS)
        return;

    float top = -INFINITY;
    for (index_t member = 0; member < MEMBERS; ++member)
        top = fmax(top, logit_of(set, member, PASS_BUFFERS));

    float total = 0.0f;
    for (index_t member = 0; member < MEMBERS; ++member)
        total += exp(logit_of(set, member, PASS_BUFFERS) - top);

    for (index_t member = 0; member < MEMBERS; ++member) {
        const float share = exp(logit_of(set, member, PASS_BUFFERS) - top) / total;
        STORE(output, locate(set, member).output, ACTIVATE(share));
    }
}
