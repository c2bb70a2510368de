/* A set is a feature. The gradient is laid out as the input is. */
#include "../reduction/slices.h"
#include "gradient.h"

#define LOAD_GRADIENT(set, member)                                                                 \
    LOAD_VECTOR(WIDTH, output_grad, INPUT_OFFSET + INPUT_SET(set) + INPUT_MEMBER(member))

INLINE void sum_slice(per_set_t* sum, per_set_t* product, __local per_set_t* shared, BUFFERS)
{
    values_t sums = 0.0f, products = 0.0f;
    FOR_EACH_MEMBER {
        const values_t g = LOAD_GRADIENT(FIRST_SET, member);
        sums += g;
        products += g * LOAD_MEMBERS(FIRST_SET, member);
    }
    *sum = team_sum(PER_SET(ADD, sums), shared);
    *product = team_sum(PER_SET(ADD, products), shared);
}

#if SLICES > 1
TEAM_KERNEL(sum_slices)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    per_set_t sum, product;
    sum_slice(&sum, &product, shared, PASS_BUFFERS);
    store_slice(slice_sums, sum);
    store_slice(slice_products, product);
}
#endif

TEAM_KERNEL(batch_norm_grad_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const index_t feature = FIRST_SET;
#if SLICES > 1
    const per_set_t mean = average_of_slices(slice_sums, shared);
    const per_set_t slope = average_of_slices(slice_products, shared);
#else
    per_set_t sum, product;
    sum_slice(&sum, &product, shared, PASS_BUFFERS);
    const per_set_t mean = sum / (float)COUNT, slope = product / (float)COUNT;
#endif
    if (!TEAM_IS_NEEDED)
        return;

    const per_set_t inverse = LOAD_VECTOR(SET_WIDTH, inv_var, feature);
    FOR_EACH_MEMBER {
        const values_t g = LOAD_GRADIENT(feature, member), u = LOAD_MEMBERS(feature, member);
        const values_t gradient = UNCLIPPED(g, u, mean, slope, inverse);
        STORE_MEMBERS(feature, member, CLIPPED(values_t, gradient));
    }
}
