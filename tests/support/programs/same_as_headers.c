/* Compiles only if clverify's own OpenCL header agrees with Khronos's. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "opencl.h"

#define SLOT(name) (offsetof(cl_icd_dispatch, name) / sizeof(void*))
#define SAME_CONSTANT(name, value) _Static_assert(name == (value), #name);
#define SAME_FUNCTION(slot, result, name, ...) \
    _Static_assert(SLOT(name) == slot, "the slot of " #name); \
    _Static_assert(_Generic((name##_type)0, __typeof__(((cl_icd_dispatch*)0)->name): 1), #name);

OPENCL_CONSTANTS(SAME_CONSTANT)
OPENCL_FUNCTIONS(SAME_FUNCTION)

_Static_assert(OPENCL_1_0_SLOTS == SLOT(clGetGLContextInfoKHR) + 1, "1.0");
_Static_assert(OPENCL_1_1_SLOTS == SLOT(clEnqueueCopyBufferRect) + 1, "1.1");
_Static_assert(OPENCL_1_2_SLOTS == SLOT(clCreateFromGLTexture) + 1, "1.2");
_Static_assert(OPENCL_2_0_SLOTS == SLOT(clSetKernelExecInfo) + 1, "2.0");
_Static_assert(OPENCL_2_1_SLOTS == SLOT(clSetDefaultDeviceCommandQueue) + 1, "2.1");
_Static_assert(OPENCL_3_0_SLOTS == SLOT(clSetContextDestructorCallback) + 1, "3.0");
