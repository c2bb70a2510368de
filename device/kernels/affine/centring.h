/* Gives zero points to a kernel that was written without them; see centring.py. Its operands load as
 * their distances from their zero points, so padding, which it takes for 0, counts as the zero point. */
#include "affine_output.h"

#define LOAD_centred_input(width, at) (JOIN(LOAD_, DTYPE_OF_input_zero)(width, at) - input_zero[0])

#define LOAD_LIKE_WEIGHTS(width, at) JOIN(LOAD_, DTYPE_OF_weights_zero)(width, at)
#if WEIGHTS_ZERO_SIZE > 1
#define WEIGHTS_ZERO LOAD_LIKE_WEIGHTS(CHANNEL_WIDTH, weights_zero + (CHANNEL))
#else
#define WEIGHTS_ZERO weights_zero[0]
#endif
#define LOAD_centred_weights(width, at) (LOAD_LIKE_WEIGHTS(width, at) - WEIGHTS_ZERO)

#define layer_output(sum, bias_index, feature, buffers)                                            \
    affine_output(sum, bias_index, FINISHED_CHANNEL(feature), buffers)
