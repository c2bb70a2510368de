/* One work item fills a vector of the output with copies; see copy_vectors.py.
 *
 * In memory order, the outputs make rows of RUN. Each of a kernel's targets, such as the offset in
 * the input, moves evenly along a row. */
#include "memory.h"

#define MOVED(target) (target##_ROW(row) + along * target##_ALONG)

/* The kernel's own part: the offset that an output copies, or -1 if it gets the FILLER. */
INLINE index_t source_of(index_t row, index_t along, BUFFERS);

#define COPIED(width, source)                                                                      \
    (MAY_FILL && (source) < 0 ? (VECTOR(BITS, width))(FILLER) : READ(BITS, width, input + (source)))

INLINE BITS element(index_t row, index_t along, BUFFERS)
{
    const index_t source = source_of(row, along, PASS_BUFFERS);
    return COPIED(1, source);
}

#define NTH_ELEMENT(n) element((uindex_t)(n) / RUN, (uindex_t)(n) % RUN, PASS_BUFFERS)

VECTORISED(VECTOR(BITS, WIDTH)) KERNEL(KERNEL_NAME)(BUFFERS)
{
    const index_t first = (index_t)get_global_id(0) * WIDTH;
    if (first >= OUTPUT_SIZE)
        return;
    const index_t row = (uindex_t)first / RUN, along = (uindex_t)first % RUN;
    __global BITS* target = (__global BITS*)output + OUTPUT_OFFSET + OUTPUT_ELEMENT(first);

#if READS_VECTORS
    const index_t source = source_of(row, along, PASS_BUFFERS);
    WRITE(BITS, WIDTH, target) = COPIED(WIDTH, source);
#else
#if OUTPUT_SIZE % WIDTH
    if (first + WIDTH > OUTPUT_SIZE) {
        for (int i = 0; i < OUTPUT_SIZE % WIDTH; ++i)
            target[i] = NTH_ELEMENT(first + i);
        return;
    }
#endif
    union {
        VECTOR(BITS, WIDTH) vector;
        BITS parts[WIDTH];
    } values;
    /* Within one row, the divisions are made once. */
    if (RUN % WIDTH == 0 || along + WIDTH <= RUN)
        UNROLL for (int i = 0; i < WIDTH; ++i)
            values.parts[i] = element(row, along + i, PASS_BUFFERS);
    else
        UNROLL_ON_GPU for (int i = 0; i < WIDTH; ++i)
            values.parts[i] = NTH_ELEMENT(first + i);
    WRITE(BITS, WIDTH, target) = values.vector;
#endif
}
