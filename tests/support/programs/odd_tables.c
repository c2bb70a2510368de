/* The driver REAL as an OpenCL 1.2 one, with a dispatch table for each kind of object.

   Each is read-only, and an unreadable page follows its last function of that version. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PLATFORM, CONTEXT, QUEUE, KERNEL, KINDS };

static cl_icd_dispatch intact;
static void* tables[KINDS];

static void* with_table(void* object, int kind)
{
    *(void**)object = tables[kind];
    return object;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size,
                            void* value, size_t* used)
{
    const cl_int status = intact.clGetPlatformInfo(platform, name, size, value, used);
    if (status == CL_SUCCESS && name == CL_PLATFORM_VERSION && value)
        memcpy(value, "OpenCL 1.2", strlen("OpenCL 1.2"));
    return status;
}

static cl_context create_context(const cl_context_properties* properties, cl_uint count,
                                 const cl_device_id* devices,
                                 void (*notify)(const char*, const void*, size_t, void*),
                                 void* data, cl_int* status)
{
    return with_table(intact.clCreateContext(properties, count, devices, notify, data, status),
                      CONTEXT);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int* status)
{
    return with_table(intact.clCreateCommandQueue(context, device, properties, status), QUEUE);
}

static cl_kernel create_kernel(cl_program program, const char* name, cl_int* status)
{
    return with_table(intact.clCreateKernel(program, name, status), KERNEL);
}

static void* short_copy(const cl_icd_dispatch* table)
{
    const size_t page = getpagesize(), size = offsetof(cl_icd_dispatch, clGetDeviceIDsFromD3D11KHR);
    char* pages = mmap(NULL, 2 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(pages + page - size, table, size);
    mprotect(pages, page, PROT_READ);
    mprotect(pages + page, page, PROT_NONE);
    return pages + page - size;
}

static void* real(const char* name)
{
    void* (*find)(const char*) = dlsym(dlopen(REAL, RTLD_NOW), "clGetExtensionFunctionAddress");
    return find(name);
}

static cl_int platforms(cl_uint most, cl_platform_id* found, cl_uint* count)
{
    const clIcdGetPlatformIDsKHR_fn list = real("clIcdGetPlatformIDsKHR");
    const cl_int status = list(most, found, count);
    if (status != CL_SUCCESS || !found || tables[PLATFORM])
        return status;
    cl_icd_dispatch* shared = *(cl_icd_dispatch**)found[0];
    const size_t page = (size_t)shared & -(size_t)getpagesize();
    mprotect((void*)page, (size_t)(shared + 1) - page, PROT_READ | PROT_WRITE);
    intact = *shared;
    shared->clGetPlatformInfo = platform_info;
    shared->clCreateContext = create_context;
    shared->clCreateCommandQueue = create_queue;
    shared->clCreateKernel = create_kernel;
    for (int kind = 0; kind < KINDS; kind++)
        tables[kind] = short_copy(shared);
    with_table(found[0], PLATFORM);
    return status;
}

void* clGetExtensionFunctionAddress(const char* name)
{
    if (!strcmp(name, "clIcdGetPlatformIDsKHR"))
        return platforms;
    return strcmp(name, "clGetPlatformInfo") ? real(name) : platform_info;
}
