#include "index.h"

#define PIECES ((WEIGHT_TERMS + 15) / 16)

VECTORISED(float16) KERNEL(gather_decoded)(BUFFERS)
{
    const uindex_t item = get_global_id(0);
    if (item >= INDICES_SIZE * PIECES)
        return;
    const index_t nth = item / PIECES, first = item % PIECES * 16;
    const index_t row = named_place(nth, PASS_BUFFERS);

    float piece[16];
    vstore16(EXISTS(row) ? load_weights(row, first, PASS_BUFFERS) : (float16)0.0f, 0, piece);
    UNROLL_ON_GPU for (int i = 0; i < 16; i += WIDTH)
        if (WEIGHT_TERMS % 16 == 0 || first + i < WEIGHT_TERMS) {
            const index_t at = OUTPUT_OFFSET + OUTPUT_ROW(nth) + first + i;
#if WIDTH > 1
            STORE_VECTOR(WIDTH, output, at, VECTOR(vload, WIDTH)(0, piece + i));
#else
            STORE(output, at, piece[i]);
#endif
        }
}
