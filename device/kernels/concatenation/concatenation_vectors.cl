/* The items take the vectors of each input in turn. Each input has a width of its own. */
#include "result.h"

VECTORISED(float4) KERNEL(concatenation_vectors)(BUFFERS)
{
    index_t item = get_global_id(0);
#define TAKE(buffer, tensor)                                                                       \
    if (item < tensor##_SIZE / tensor##_WIDTH) {                                                   \
        const index_t first = item * tensor##_WIDTH;                                               \
        const VECTOR(float, tensor##_WIDTH) values =                                               \
            LOAD_REAL(tensor##_WIDTH, buffer, tensor##_OFFSET + tensor##_ELEMENT(first));          \
        STORE_RESULT(tensor##_WIDTH, tensor##_TARGET(first), values);                              \
        return;                                                                                    \
    }                                                                                              \
    item -= tensor##_SIZE / tensor##_WIDTH;
    FOR_EACH_INPUT(TAKE)
}
