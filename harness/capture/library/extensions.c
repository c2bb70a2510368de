#include "extensions.h"

#include <stdatomic.h>
#include <string.h>

#include "dispatch.h"
#include "kernels.h"
#include "misses.h"
#include "objects.h"

/* Each has the type of its hook. */
static _Atomic(void*) real_set_pointer, real_intel_buffer, real_nvidia_buffer, real_run_commands;
#define REAL_OF(hook) ((__typeof__(&hook))(void*)real_##hook)

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void* pointer)
{
    const cl_int status = REAL_OF(set_pointer)(kernel, index, pointer);
    if (status == CL_SUCCESS)
        note_pointer_argument(kernel, index, pointer);
    return status;
}

static cl_mem intel_buffer(cl_context context, const cl_ulong* properties, cl_ulong flags,
                           size_t size, void* host, cl_int* status)
{
    return track(REAL_OF(intel_buffer)(context, properties, flags, size, host, status),
                 (Object){.kind = MEMORY});
}

static cl_mem nvidia_buffer(cl_context context, cl_ulong flags, cl_ulong own_flags, size_t size,
                            void* host, cl_int* status)
{
    return track(REAL_OF(nvidia_buffer)(context, flags, own_flags, size, host, status),
                 (Object){.kind = MEMORY});
}

static cl_int run_commands(cl_uint count, cl_command_queue* queues, void* commands,
                           cl_uint wait_count, const cl_event* waits, cl_event* event)
{
    record_miss("a command buffer", "its launches are made inside the driver");
    return REAL_OF(run_commands)(count, queues, commands, wait_count, waits, event);
}

static const struct {
    const char* name;
    void* hook;
    _Atomic(void*)* real;
} EXTENSIONS[] = {
    {"clSetKernelArgMemPointerINTEL", set_pointer, &real_set_pointer},
    {"clCreateBufferWithPropertiesINTEL", intel_buffer, &real_intel_buffer},
    {"clCreateBufferNV", nvidia_buffer, &real_nvidia_buffer},
    {"clEnqueueCommandBufferKHR", run_commands, &real_run_commands},
};

void* hooked_extension(const char* name, void* real)
{
    for (size_t index = 0; real && index < sizeof EXTENSIONS / sizeof *EXTENSIONS; index++) {
        if (!strcmp(name, EXTENSIONS[index].name) && real != EXTENSIONS[index].hook) {
            *EXTENSIONS[index].real = real;
            return EXTENSIONS[index].hook;
        }
    }
    return real;
}

static void* find_extension(cl_platform_id platform, const char* name)
{
    return hooked_extension(name, CALL(clGetExtensionFunctionAddressForPlatform, platform, name));
}

const Hook extension_hooks[] = {
    HOOK(clGetExtensionFunctionAddressForPlatform, find_extension),
    {0},
};
