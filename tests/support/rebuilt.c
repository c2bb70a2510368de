/* A real driver, rebuilt under its own name and version with a change.

   REAL is its library. OPTIONS are added to every build. Its timestamps are scaled by TIMER. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static cl_icd_dispatch intact;

static cl_int build(cl_program program, cl_uint count, const cl_device_id* devices,
                    const char* options, void(CL_CALLBACK* notify)(cl_program, void*), void* data)
{
    char all[4096];
    snprintf(all, sizeof all, "%s %s", options ? options : "", OPTIONS);
    return intact.clBuildProgram(program, count, devices, all, notify, data);
}

static cl_int stamp(cl_event event, cl_profiling_info name, size_t size, void* value, size_t* used)
{
    const cl_int status = intact.clGetEventProfilingInfo(event, name, size, value, used);
    if (status == CL_SUCCESS && value)
        *(cl_ulong*)value *= TIMER;
    return status;
}

static void* real(const char* name)
{
    void* (*find)(const char*) = dlsym(dlopen(REAL, RTLD_NOW), "clGetExtensionFunctionAddress");
    return find(name);
}

static cl_int platforms(cl_uint most, cl_platform_id* found, cl_uint* count)
{
    const cl_int status = ((clIcdGetPlatformIDsKHR_fn)real("clIcdGetPlatformIDsKHR"))(most, found, count);
    if (status == CL_SUCCESS && found && !intact.clBuildProgram) {
        cl_icd_dispatch* table = *(cl_icd_dispatch**)found[0];
        const uintptr_t page = (uintptr_t)table & -(uintptr_t)getpagesize();
        mprotect((void*)page, (uintptr_t)(table + 1) - page, PROT_READ | PROT_WRITE);
        intact = *table;
        table->clBuildProgram = build;
        table->clGetEventProfilingInfo = stamp;
    }
    return status;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size,
                            void* value, size_t* used)
{
    return intact.clGetPlatformInfo(platform, name, size, value, used);
}

void* clGetExtensionFunctionAddress(const char* name)
{
    if (!strcmp(name, "clIcdGetPlatformIDsKHR"))
        return platforms;
    return strcmp(name, "clGetPlatformInfo") ? real(name) : platform_info;
}
