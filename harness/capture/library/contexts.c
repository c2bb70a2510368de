/* Follows devices, contexts and queues, since each kind may have a dispatch table of its own. */
#include "dispatch.h"
#include "objects.h"

static cl_int devices(cl_platform_id platform, cl_ulong type, cl_uint most, cl_device_id* found,
                      cl_uint* count)
{
    const cl_int status = CALL(clGetDeviceIDs, platform, type, most, found, count);
    if (status == CL_SUCCESS && found && most)
        adopt(found[0]);
    return status;
}

static cl_context create_context(const intptr_t* properties, cl_uint count,
                                 const cl_device_id* devices, ContextCallback notify, void* data,
                                 cl_int* status)
{
    const cl_device_id first = count && devices ? devices[0] : NULL;
    return adopt(REAL(clCreateContext, first)(properties, count, devices, notify, data, status));
}

static cl_context create_context_of_type(const intptr_t* properties, cl_ulong type,
                                         ContextCallback notify, void* data, cl_int* status)
{
    return adopt(REAL(clCreateContextFromType, NULL)(properties, type, notify, data, status));
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_ulong properties,
                                     cl_int* status)
{
    return adopt(CALL(clCreateCommandQueue, context, device, properties, status));
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
                                          const cl_ulong* properties, cl_int* status)
{
    const cl_command_queue queue =
        CALL(clCreateCommandQueueWithProperties, context, device, properties, status);
    for (const cl_ulong* pair = properties; queue && pair && pair[0]; pair += 2)
        if (pair[0] == CL_QUEUE_PROPERTIES && pair[1] & CL_QUEUE_ON_DEVICE)
            track(queue, (Object){.kind = DEVICE_QUEUE, .problem = "it takes a device queue"});
    return adopt(queue);
}

const Hook context_hooks[] = {
    HOOK(clGetDeviceIDs, devices),
    HOOK(clCreateContext, create_context),
    HOOK(clCreateContextFromType, create_context_of_type),
    HOOK(clCreateCommandQueue, create_queue),
    HOOK(clCreateCommandQueueWithProperties, create_queue_with),
    {0},
};
