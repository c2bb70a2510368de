/* Set-up for an output in a blocked layout. Kernels then need write only real elements. */
#include "memory.h"

KERNEL(clear_alignment)(BUFFERS)
{
    const uindex_t offset = get_global_id(0);
    if (offset < OUTPUT_STORED_SIZE && IS_ALIGNMENT_SLOT(offset))
        STORE(output, offset, 0.0f);
}
