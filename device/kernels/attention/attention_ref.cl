#include "logits.h"

INLINE float logit_of(row_t row, index_t key, BUFFERS)
{
    float sum = 0.0f;
    for (index_t d = 0; d < HEAD_SIZE; ++d)
        sum += LOAD(input, QUERY_AT(row, d)) *
               LOAD(input_1, INPUT_1_AT(row.b, row.head / GROUP, 0, key, d));
    return SCORE(sum) + bias_of(row, key, PASS_BUFFERS);
}

#define FOR_EACH_COLUMN for (index_t n = 0; n < RUN && column + n < VALUE_SIZE; ++n)

KERNEL(attention_ref)(BUFFERS)
{
    const index_t item = get_global_id(0), column = item % RUNS * RUN, number = item / RUNS;
    const row_t row = {number / QUERIES / INPUT_F, number / QUERIES % INPUT_F, number % QUERIES};
    if (row.b >= INPUT_B)
        return;
    const index_t cache_head = row.head / GROUP;
    const band_t band = band_of(row, PASS_BUFFERS);

    float top = LOWEST_TOP;
    for (index_t key = band.first; key < band.stop; ++key)
        top = fmax(top, logit_of(row, key, PASS_BUFFERS));

    float total = 0.0f, sums[RUN] = {0.0f};
    for (index_t key = band.first; key < band.stop; ++key) {
        const float weight = exp(logit_of(row, key, PASS_BUFFERS) - top);
        total += weight;
        FOR_EACH_COLUMN
            sums[n] += weight * LOAD(input_2, INPUT_2_AT(row.b, cache_head, 0, key, column + n));
    }

    const float divisor = divisor_of(row, top, total, PASS_BUFFERS);
    FOR_EACH_COLUMN STORE(output, RESULT_AT(row, column + n), sums[n] / divisor);
}
