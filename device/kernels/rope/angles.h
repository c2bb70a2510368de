/* Finds a token's angles. Tokens are counted through the whole batch. */
#include "memory.h"

#ifdef POSITIONS_SIZE
#define POSITION(token) positions[token]
#elif defined(COSINES_SIZE)
#define POSITION(token) (token)
#else
#define POSITION(token) ((token) % TOKENS)
#endif

#ifdef COSINES_SIZE
#define TABLE_PLACE(token, pair) ((index_t)POSITION(token) * PAIRS + (pair))
#else
INLINE float angle_of(index_t token, index_t pair, BUFFERS)
{
    float frequency = FREQUENCY_SCALE * exp2(pair * LOG2_OF_RATIO);
#ifdef FACTORS_SIZE
    frequency /= factors[pair];
#endif
    return POSITION(token) * frequency;
}
#endif
