/* softmax_cooperative, whose loads scale and mask. */
#include "../reduction/teams.h"
#include "masking.h"

#undef LOAD_MEMBERS
#define LOAD_MEMBERS(set, member)                                                                  \
    LOGITS(LOAD_REAL(WIDTH, input, INPUT_OFFSET + INPUT_SET(set) + INPUT_MEMBER(member)),          \
           MASK_WIDTH, MASK_SET(set) + MASK_MEMBER(member))

#include "softmax_cooperative.cl"
