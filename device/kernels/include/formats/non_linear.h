/* The sixteen levels of iq4_nl and iq4_xs. */
#include "coded.h"

INLINE uint4 non_linear(uint4 codes)
{
    /* Each is 128 too high. */
    const uchar16 levels =
        (uchar16)(1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241);
    return looked_up(codes, levels);
}
