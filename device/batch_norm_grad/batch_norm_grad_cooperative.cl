/* A set is a feature. The gradient is laid out as the input is. */
#include "../reduction/teams.h"
#include "gradient.h"

#define FOR_EACH_MEMBER                                                                            \
    for (index_t member = MEMBER_AT(0); member < MEMBERS; member += LANES * (WIDTH / SET_WIDTH))
#define LOAD_GRADIENT(set, member)                                                                 \
    LOAD_VECTOR(WIDTH, output_grad, INPUT_OFFSET + INPUT_SET(set) + INPUT_MEMBER(member))

TEAM_KERNEL(batch_norm_grad_cooperative)(BUFFERS)
{
    __local per_set_t shared[GROUP_SIZE];
    const index_t feature = FIRST_SET;
    values_t sums = 0.0f, products = 0.0f;
    FOR_EACH_MEMBER {
        const values_t g = LOAD_GRADIENT(feature, member);
        sums += g;
        products += g * LOAD_MEMBERS(feature, member);
    }
    const per_set_t mean = team_sum(PER_SET(ADD, sums), shared) / (float)COUNT;
    const per_set_t slope = team_sum(PER_SET(ADD, products), shared) / (float)COUNT;
    if (!TEAM_IS_NEEDED)
        return;

    const per_set_t inverse = LOAD_VECTOR(SET_WIDTH, inv_var, feature);
    FOR_EACH_MEMBER {
        const values_t g = LOAD_GRADIENT(feature, member), u = LOAD_MEMBERS(feature, member);
        const values_t gradient = UNCLIPPED(g, u, mean, slope, inverse);
        STORE_MEMBERS(feature, member, CLIPPED(values_t, gradient));
    }
}
