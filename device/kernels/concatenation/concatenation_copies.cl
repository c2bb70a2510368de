/* As concatenation_vectors.cl, but it moves bits, and each launch has some of the inputs. */
#include "memory.h"

#define PARAMETER(buffer, tensor) __global const BITS_TYPE* restrict buffer,
#define COPY(buffer, tensor)                                                                       \
    if (item < tensor##_SIZE / tensor##_WIDTH) {                                                   \
        const index_t first = item * tensor##_WIDTH;                                               \
        WRITE(BITS_TYPE, tensor##_WIDTH, output + tensor##_TARGET(first)) =                        \
            READ(BITS_TYPE, tensor##_WIDTH, buffer + tensor##_OFFSET + tensor##_ELEMENT(first));   \
        return;                                                                                    \
    }                                                                                              \
    item -= tensor##_SIZE / tensor##_WIDTH;

#define DEFINE_LAUNCH(name, FOR_EACH_OWN_INPUT)                                                    \
    VECTORISED(float4) KERNEL(name)(FOR_EACH_OWN_INPUT(PARAMETER) __global BITS_TYPE* output)      \
    {                                                                                              \
        index_t item = get_global_id(0);                                                           \
        FOR_EACH_OWN_INPUT(COPY)                                                                   \
    }
FOR_EACH_LAUNCH(DEFINE_LAUNCH)
