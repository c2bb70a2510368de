/* Fully connected and experts alike, as rows of the input that each meet one matrix of weights.
 * For experts, a row is one token's use of one expert. */
#include "formats/sixteen.h"
#include "layer_output.h"

#ifdef IDS_SIZE
#define ROWS IDS_SIZE
#define COLUMNS OUTPUT_X
/* An id that names no expert must not lead outside the weights. */
#define MATRIX_OF(row) (index_t)((uint)ids[row] % WEIGHTS_B)
#define RESULT_AT(row, column) OUTPUT_AT(row / IDS_F, row % IDS_F, 0, 0, column)
#if INPUT_F == WEIGHT_TERMS && INPUT_X == 1
#define TERM_AT(row, k) INPUT_AT(row / IDS_F, k, 0, 0, 0)
#else
#define TERM_AT(row, k) INPUT_AT(row / IDS_F, row % IDS_F, 0, 0, k)
#endif
#else
#define ROWS OUTPUT_B
#define COLUMNS OUTPUT_F
#define MATRIX_OF(row) 0
#define RESULT_AT(row, column) OUTPUT_AT(row, column, 0, 0, 0)
#define TERM_AT(row, k) INPUT_AT(row, k, 0, 0, 0)
#endif

/* The 16 inputs that meet load_weights(..., k), with zeros past the row's end. */
INLINE float16 load_inputs(index_t row, index_t k, BUFFERS)
{
#if ALIGNED_INPUT
    return LOAD_SIXTEEN(DTYPE_OF_input, input + TERM_AT(row, k));
#else
    RETURN_GATHERED(k, LOAD(input, TERM_AT(row, term)));
#endif
}

INLINE void store_sum(float sum, index_t row, index_t column, BUFFERS)
{
    const float result = layer_output(sum, BIAS_INDEX(row, column, 0, 0, 0), 0, PASS_BUFFERS);
    STORE(output, RESULT_AT(row, column), result);
}
