#include "products.h"

KERNEL(KERNEL_NAME)(BUFFERS)
{
    const index_t item = get_global_id(0);
    if (item >= OUTPUT_SIZE)
        return;
    const index_t row = item / COLUMNS, column = item % COLUMNS;

    float sum = 0.0f, piece[16];
    for (index_t k = 0; k < WEIGHT_TERMS; ++k) {
        if (k % 16 == 0)
            vstore16(load_weights(MATRIX_OF(row) * COLUMNS + column, k, PASS_BUFFERS), 0, piece);
        sum += LOAD(input, TERM_AT(row, k)) * piece[k % 16];
    }
    store_sum(sum, row, column, PASS_BUFFERS);
}
